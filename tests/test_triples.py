"""The pointwise layer with three products in each multiplication, in every layout and not only the cheapest."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tflite import ActivationFunctionType as Activation

from benchmarks.model_builder import ModelBuilder
from codegen.kernels.triples import triple_layouts
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm
from tests.test_kernels import activations, seeds


def assert_triples_are_exact(builder, board):
    def any_layout(layer):
        layouts = list(triple_layouts(layer))
        return layouts[builder.random.integers(len(layouts))].step()

    with patch("codegen.kernels.convolution.matrix_step", any_layout):
        assert "multiply_triples" in compile_graph(builder.graph(), Target.DSP).source
        assert_equals_tflm(builder.graph(), board)


@given(
    seeds, st.integers(3, 40), st.integers(1, 40) | st.integers(41, 300), st.integers(4, 50), activations, st.booleans()
)
def test_shapes(virtual_board, seed, pixels, depth, channels, activation, shares_a_shift):
    builder = ModelBuilder(seed)
    builder.dense(builder.input(pixels, depth), channels, activation, per_channel=True)
    if not shares_a_shift:
        for tensor in builder.operators[0].inputs[1:]:
            tensor.scales[1] /= 2**12
        builder.operators[0].inputs[2].data[1] = 2**28
    assert_triples_are_exact(builder, virtual_board)


@given(seeds, st.integers(3, 8), st.integers(15, 140), st.sampled_from([(1, 1), (1, 0), (0, 1)]))
def test_no_field_overflows(virtual_board, seed, pixels, depth, kept_of_a_pair):
    """The extreme inputs give these weights their greatest sums."""
    builder = ModelBuilder(seed)
    source = builder.input(pixels, depth)
    output = builder.dense(source, 8, Activation.NONE)
    kernel, bias = builder.operators[0].inputs[1:]
    kernel.data[:] = (np.int8([-128, -128, 127, 127, -128, 127, 127, -128]) * np.tile(kept_of_a_pair, 4))[:, None]
    kernel.scales[:] = output.scale / source.scale / (300 * depth)
    bias.scales[:] = kernel.scales * source.scale
    assert_triples_are_exact(builder, virtual_board)


def test_it_is_chosen_where_it_pays(virtual_board):
    builder = ModelBuilder(0)
    builder.convolution(builder.input(1, 16, 16, 48), 48, (1, 1))
    assert "multiply_triples" in compile_graph(builder.graph(), Target.DSP).source
    assert_equals_tflm(builder.graph(), virtual_board)
