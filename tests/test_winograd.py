"""The 3x3 convolution with fewer products, wherever there is RAM for it."""

import itertools
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.arena import MAX_EXTRA_SCRATCH_BYTES
from codegen.kernels.winograd import winograd_layouts
from codegen.program import compile_graph
from codegen.step import Target
from codegen.thumb.winograd_rules import RULES
from tests.support import assert_equals_tflm


@pytest.fixture(autouse=True)
def without_a_rival(monkeypatch):
    monkeypatch.setattr("codegen.kernels.methods.packed_layouts", lambda layer: [])


def with_idle_ram(size_bytes):
    """A model whose first layer leaves that much RAM to the next."""
    builder = ModelBuilder(0)
    builder.reduce("REDUCE_MAX", builder.input(size_bytes // 100, 100), [0])
    return builder


def assert_winograd_is_exact(builder, board):
    graph = builder.graph(builder.operators[0].output, builder.operators[-1].output)
    program = compile_graph(graph, Target.DSP)
    assert "transform_filters_" in program.source
    assert program.arena_bytes < compile_graph(graph, Target.PORTABLE).arena_bytes + 1.5 * MAX_EXTRA_SCRATCH_BYTES
    assert_equals_tflm(graph, board)


@pytest.mark.parametrize(
    ("size", "inputs", "outputs", "padding", "activation", "idle_bytes"),
    [
        ((32, 32), 16, 16, Padding.SAME, Activation.RELU, 100),
        ((33, 23), 18, 13, Padding.SAME, Activation.NONE, 9_000),
        ((17, 26), 23, 30, Padding.VALID, Activation.RELU6, 20_000),
        ((30, 6), 40, 25, Padding.SAME, Activation.RELU, 20_000),
        ((40, 6), 36, 40, Padding.VALID, Activation.NONE, 50_000),
    ],
)
def test_shapes(virtual_board, size, inputs, outputs, padding, activation, idle_bytes):
    builder = with_idle_ram(idle_bytes)
    builder.convolution(builder.input(1, *size, inputs), outputs, (3, 3), padding=padding, activation=activation)
    assert_winograd_is_exact(builder, virtual_board)


@given(
    st.tuples(st.integers(4, 11), st.integers(8, 21)),
    st.tuples(st.integers(1, 2), st.integers(1, 3)),
    st.integers(1, 40),
    st.integers(2, 9),
    st.sampled_from([Padding.SAME, Padding.VALID]),
    st.sampled_from([Activation.RELU, Activation.NONE, Activation.RELU6]),
    st.data(),
)
def test_every_layout(virtual_board, size, dilation, inputs, outputs, padding, activation, data):
    builder, margins = ModelBuilder(inputs), 2 * np.array(dilation) * (padding == Padding.VALID)
    source = builder.input(1, *(size + margins), inputs)
    builder.convolution(source, outputs, (3, 3), (1, 1), dilation, padding, activation)

    def any_layout(layer):
        layouts = list(winograd_layouts(layer))
        return layouts[data.draw(st.integers(0, len(layouts) - 1))].step()

    with patch("codegen.kernels.convolution.matrix_step", any_layout):
        assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize(
    "tile", list(itertools.product(RULES, RULES)), ids=lambda tile: str([r.positions for r in tile])
)
@pytest.mark.parametrize("inputs", [8, 112])
def test_the_largest_transformed_values_and_sums(virtual_board, tile, inputs):
    """Stripes and checks of the extreme codes, in both the filters and the image."""
    builder = ModelBuilder(0)
    builder.convolution(builder.input(1, 12, 12, inputs), 8, (3, 3), activation=Activation.NONE)
    weights = builder.operators[-1].input(1)
    signs = np.array([[1, 1, 1], [1, -1, 1]])
    patterns = [sign * np.outer(down, across) for sign in (1, -1) for down in signs for across in signs]
    weights.data[:] = np.where(np.array(patterns) > 0, 127, -128)[..., None]
    weights.scales = weights.scales / inputs
    waves = np.array([1, 1, -1, -1] * 3), np.array([1, -1] * 6), np.array([1, -1, -1, 1, 1, 1] * 2)
    images = [sign * np.outer(down, across) for sign in (1, -1) for down in waves for across in waves]

    def with_that_tile(layer):
        return next(way for way in winograd_layouts(layer) if (way.winograd.rows, way.winograd.columns) == tile).step()

    with patch("codegen.kernels.convolution.matrix_step", with_that_tile):
        image = np.where(np.stack(images, axis=-1) > 0, 127, -128).astype(np.int8)
        assert_equals_tflm(builder.graph(), virtual_board, [image[None, :, :, np.arange(inputs) % len(images)]])
        assert_equals_tflm(builder.graph(), virtual_board)


def test_extreme_weights_after_explicit_padding(virtual_board):
    builder = with_idle_ram(10_000)
    source = builder.input(1, 30, 30, 16)
    padded = builder.add(
        "PAD", [source, [[0, 0], [2, 1], [2, 2], [0, 0]]], builder.tensor((1, 33, 34, 16), like=source)
    )
    builder.convolution(padded, 16, (3, 3), padding=Padding.VALID, activation=Activation.NONE)
    weights = builder.operators[-1].input(1)
    weights.data[:] = builder.random.choice(np.int8([-128, 127]), weights.shape)
    weights.data[0], weights.data[1], weights.scales = -128, 127, weights.scales / 8
    assert_winograd_is_exact(builder, virtual_board)
