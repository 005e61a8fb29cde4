"""The depthwise convolution with four products in each multiplication, in every layout and not only the cheapest."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.kernels.packed_planes import plane_layouts
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm
from tests.test_kernels import activations, pairs, seeds

kernels = st.tuples(st.just(1), st.integers(7, 25)) | st.tuples(st.integers(2, 7), st.integers(4, 7))


@given(
    seeds,
    st.tuples(st.integers(1, 12), st.integers(1, 90)),
    kernels,
    st.just((1, 1)) | pairs(1, 3),
    st.just((1, 1)) | pairs(1, 3),
    st.sampled_from([Padding.SAME, Padding.VALID]),
    st.integers(2, 130),
    activations,
)
def test_shapes(virtual_board, seed, size, kernel, stride, dilation, padding, channels, activation):
    builder = ModelBuilder(seed)
    if padding == Padding.VALID:
        size = tuple(n + (k - 1) * d for n, k, d in zip(size, kernel, dilation, strict=True))
    source = builder.input(1, *size, channels)
    builder.convolution(source, channels, kernel, stride, dilation, padding, activation, depthwise=True)

    def any_layout(layer):
        layouts = list(plane_layouts(layer))
        assume(layouts)
        return layouts[builder.random.integers(len(layouts))].step()

    with patch("codegen.kernels.convolution.stepwise_step", any_layout):
        assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize(("shape", "kernel"), [((1, 30, 1, 32), (15, 1)), ((1, 16, 14, 24), (5, 5))])
def test_extreme_weights_in_place_where_it_pays(virtual_board, shape, kernel):
    builder = ModelBuilder(0)
    source = builder.input(*shape)
    builder.convolution(source, shape[3], kernel, activation=Activation.NONE, depthwise=True)
    weights = builder.operators[0].input(1)
    weights.data[:], weights.scales = np.resize(np.int8([-128, 127]), shape[3]), weights.scales / 10
    program = compile_graph(builder.graph(), Target.DSP)
    assert "depthwise_packed" in program.source
    assert program.arena_bytes < 1.3 * source.size
    assert_equals_tflm(builder.graph(), virtual_board)
