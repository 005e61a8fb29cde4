"""Constant and unread channels go, and the results stay exact."""

import numpy as np
import pytest
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.lowering import lower_graph
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm


def decayed_network(seed, padding):
    """Some filters are zero, some never pass their ReLU, and some channels have no weight in the next layer."""
    builder = ModelBuilder(seed)
    x = builder.convolution(builder.input(1, 9, 8, 3), 24, (3, 3))
    x = builder.convolution(x, 24, (3, 3), padding=padding, depthwise=True)
    x = builder.convolution(x, 32, (1, 1))
    x = builder.convolution(builder.pool(x, "MAX_POOL_2D", (2, 2), (2, 2)), 20, (3, 3), padding=padding)
    x = builder.pool(x, "AVERAGE_POOL_2D", x.shape[1:3], (1, 1), Padding.VALID)
    builder.dense(builder.reshape(x, 1, 20), 7)
    for operator in builder.operators:
        if operator.kind in ("CONV_2D", "FULLY_CONNECTED"):
            weights, bias = operator.input(1).data, operator.input(2).data
            weights[builder.random.random(len(weights)) < 0.3] = 0
            weights[..., builder.random.random(weights.shape[-1]) < 0.2] = 0
            bias[builder.random.random(len(bias)) < 0.1] = -(2**24)
    return builder.graph()


@pytest.mark.parametrize("padding", [Padding.SAME, Padding.VALID])
@pytest.mark.parametrize("seed", range(3))
def test_pruned_networks_equal_tflm(virtual_board, seed, padding):
    assert_equals_tflm(decayed_network(seed, padding), virtual_board)
    assert len(lower_graph(decayed_network(seed, padding), Target.DSP).removed) >= 5


def test_a_constant_channel_becomes_a_bias_and_the_callers_graph_keeps_its_shapes():
    builder = ModelBuilder(0)
    hidden = builder.dense(builder.input(1, 64), 64)
    builder.dense(hidden, 64)
    whole_bytes = len(compile_graph(builder.graph(), Target.DSP).constants)
    builder.operators[0].input(1).data[8:] = 0
    weights = builder.operators[1].input(1).data.copy()
    assert len(compile_graph(builder.graph(), Target.DSP).constants) < whole_bytes / 5
    assert hidden.shape == (1, 64)
    assert np.array_equal(builder.operators[1].input(1).data, weights)
