"""The convolution with four products in each multiplication, in every layout and not only the cheapest."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.kernels.packed import packed_layouts
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm
from tests.test_kernels import activations, pairs, seeds


def assert_packed_is_exact(builder, board):
    def any_layout(layer):
        layouts = list(packed_layouts(layer))
        assume(layouts)
        return layouts[builder.random.integers(len(layouts))].step()

    with patch("codegen.kernels.convolution.matrix_step", any_layout):
        assume("smlal" in compile_graph(builder.graph(), Target.DSP).source)
        assert_equals_tflm(builder.graph(), board)


@given(
    seeds,
    st.tuples(st.integers(1, 9), st.integers(2, 70)),
    st.tuples(st.integers(1, 4), st.integers(2, 11)),
    st.just((1, 1)) | pairs(1, 3),
    st.just((1, 1)) | pairs(1, 3),
    st.sampled_from([Padding.SAME, Padding.VALID]),
    st.tuples(st.integers(1, 40), st.integers(2, 7)),
    activations,
)
def test_shapes(virtual_board, seed, size, kernel, stride, dilation, padding, channels, activation):
    builder = ModelBuilder(seed)
    if padding == Padding.VALID:
        size = tuple(n + (k - 1) * d for n, k, d in zip(size, kernel, dilation, strict=True))
    source = builder.input(1, *size, channels[0])
    builder.convolution(source, channels[1], kernel, stride, dilation, padding, activation)
    assert_packed_is_exact(builder, virtual_board)


@given(seeds, st.integers(2, 9), st.integers(2, 90), st.integers(5, 12), st.booleans())
def test_no_field_overflows(virtual_board, seed, taps, depth, width, only_high_taps):
    """The extreme inputs give these weights their greatest sums."""
    builder = ModelBuilder(seed)
    source = builder.input(1, 1, width + taps, depth)
    output = builder.convolution(source, 4, (1, taps), padding=Padding.VALID, activation=Activation.NONE)
    kernel, bias = builder.operators[0].inputs[1:]
    kernel.data[:] = np.int8([-128, 127, -127, 126])[:, None, None, None]
    kernel.data[:, :, ::-2] *= not only_high_taps
    kernel.scales[:] = output.scale / source.scale / (300 * taps * depth)
    bias.scales[:] = kernel.scales * source.scale
    assert_packed_is_exact(builder, virtual_board)


@pytest.mark.parametrize(
    ("shape", "channels", "kernel", "stride"),
    [((1, 49, 1, 40), 32, (5, 1), (1, 1)), ((1, 48, 48, 3), 8, (3, 3), (2, 2)), ((1, 1, 4000, 1), 4, (1, 32), (1, 4))],
)
def test_it_is_chosen_where_it_pays(virtual_board, shape, channels, kernel, stride):
    builder = ModelBuilder(0)
    builder.convolution(builder.input(*shape), channels, kernel, stride)
    assert "smlal" in compile_graph(builder.graph(), Target.DSP).source
    assert_equals_tflm(builder.graph(), virtual_board)
