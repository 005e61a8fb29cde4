"""The depthwise convolution that reads its input where it lies, under every plan and not only the cheapest."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.kernels.patches import patch_trials
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm
from tests.test_kernels import activations, pairs, seeds

kernels = st.tuples(st.just(1), st.integers(2, 13)) | pairs(1, 4)


@given(
    seeds,
    st.sampled_from(["int8", "int8", "float32"]),
    st.tuples(st.integers(1, 9), st.integers(2, 70)),
    kernels,
    st.just((1, 1)) | pairs(1, 3),
    st.just((1, 1)) | pairs(1, 3),
    st.sampled_from([Padding.SAME, Padding.VALID]),
    st.integers(2, 70),
    activations,
)
def test_shapes(virtual_board, seed, dtype, size, kernel, stride, dilation, padding, channels, activation):
    builder = ModelBuilder(seed, dtype)
    if padding == Padding.VALID:
        size = tuple(n + (k - 1) * d for n, k, d in zip(size, kernel, dilation, strict=True))
    source = builder.input(1, *size, channels)
    builder.convolution(source, channels, kernel, stride, dilation, padding, activation, depthwise=True)

    def any_plan(layer):
        trials = list(patch_trials(layer))
        assume(trials)
        return trials[builder.random.integers(len(trials))][1].step()

    with patch("codegen.kernels.convolution.stepwise_step", any_plan):
        assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize(
    ("shape", "kernel", "stride"), [((1, 25, 1, 32), (5, 1), (1, 1)), ((1, 12, 12, 32), (3, 3), (2, 2))]
)
def test_extreme_weights_in_place_where_it_pays(virtual_board, shape, kernel, stride):
    builder = ModelBuilder(0)
    source = builder.input(*shape)
    builder.convolution(source, shape[3], kernel, stride, activation=Activation.NONE, depthwise=True)
    weights = builder.operators[0].input(1)
    weights.data[:], weights.scales = np.resize(np.int8([-128, 127]), shape[3]), weights.scales / 10
    program = compile_graph(builder.graph(), Target.DSP)
    assert "*plane" not in program.source
    assert program.arena_bytes < 1.2 * source.size
    assert_equals_tflm(builder.graph(), virtual_board)
