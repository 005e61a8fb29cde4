import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.graph import Tensor
from codegen.program import compile_graph
from codegen.step import Target
from tests.support import assert_equals_tflm

seeds = st.integers(0, 2**16)
dtypes = st.sampled_from(["int8", "int8", "int16", "float32"])
activations = st.sampled_from([Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1])


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def windows(draw, max_dilation=3):
    kernel, stride, dilation = draw(pairs(1, 5)), draw(pairs(1, 3)), draw(st.just((1, 1)) | pairs(1, max_dilation))
    size, padding = draw(pairs(1, 19)), draw(st.sampled_from([Padding.SAME, Padding.VALID]))
    if padding == Padding.VALID:
        size = tuple(n + (k - 1) * d for n, k, d in zip(size, kernel, dilation, strict=True))
    return (draw(st.integers(1, 2)), *size), kernel, stride, dilation, padding


@given(seeds, dtypes, windows(), pairs(1, 9), st.sampled_from([1, 1, 2, 3]), activations)
def test_convolution(virtual_board, seed, dtype, window, channels, groups, activation):
    builder = ModelBuilder(seed, dtype)
    source = builder.input(*window[0], channels[0] * groups)
    builder.convolution(source, channels[1] * groups, *window[1:], activation, groups)
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, dtypes, windows(), st.integers(1, 12), st.sampled_from([1, 1, 2, 3]), activations)
def test_depthwise_convolution(virtual_board, seed, dtype, window, channels, multiplier, activation):
    builder = ModelBuilder(seed, dtype)
    source = builder.input(*window[0], channels)
    builder.convolution(source, channels * multiplier, *window[1:], activation, depthwise=True)
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, dtypes, st.integers(1, 9), st.integers(1, 700), st.integers(1, 23), activations, st.booleans())
def test_dense(virtual_board, seed, dtype, rows, depth, units, activation, per_channel):
    builder = ModelBuilder(seed, dtype)
    builder.dense(builder.input(rows, depth), units, activation, per_channel)
    assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize(
    ("shape", "channels", "kernel", "depthwise"),
    [
        ((1, 1, 6, 4), 1500, (1, 1), False),  # outputs further apart than a store can reach
        ((1, 5, 5, 300), 5, (3, 3), False),  # too deep for the folded form
        ((1, 300, 1, 40), 40, (9, 1), True),
        ((1, 3, 9, 1100), 1100, (3, 3), True),
        ((1, 40, 101, 2), 2, (3, 3), True),
        ((1, 14, 14, 2), 2, (13, 13), True),
    ],
)
def test_shapes_beyond_the_reach_of_single_instructions(virtual_board, shape, channels, kernel, depthwise):
    builder = ModelBuilder(0)
    builder.convolution(builder.input(*shape), channels, kernel, depthwise=depthwise)
    assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize("weight", [-128, -127, 127])
@pytest.mark.parametrize("depth", [8, 340, 344, 3000])
def test_extreme_weights(virtual_board, weight, depth):
    builder = ModelBuilder(0)
    builder.dense(builder.input(5, depth), 3)
    kernel, bias = builder.operators[0].inputs[1:]
    kernel.data[:] = weight
    for tensor in (kernel, bias):
        tensor.scales = tensor.scales / np.float32(4 * np.sqrt(depth))
    assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize("activation", [Activation.NONE, Activation.RELU])
def test_dead_channels_stay_exact_and_on_the_fast_path(virtual_board, activation):
    builder = ModelBuilder(0)
    source = builder.input(1, 8, 8, 8)
    output = builder.convolution(source, 6, (1, 1), activation=activation)
    kernel, bias = builder.operators[0].inputs[1:]
    kernel.scales[:4] = np.array([2.0**-28, 2.0**-28, 2.0**-30, 0]) * output.scale / source.scale
    bias.data[:4] = [5 * 2**27, -(2**27), 2**30, 7]  # the first two sit on a rounding boundary
    assert "smlad" in compile_graph(builder.graph(), Target.DSP).source
    assert_equals_tflm(builder.graph(), virtual_board)


def test_multipliers_above_one(virtual_board):
    builder = ModelBuilder(0)
    builder.convolution(builder.input(1, 4, 4, 2), 3, (1, 1))
    builder.operators[0].inputs[1].scales[:] = [0.7, 1.9, 0.01]
    builder.operators[0].inputs[1].data //= 50
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, dtypes, windows(1), st.integers(1, 13), st.sampled_from(["AVERAGE_POOL_2D", "MAX_POOL_2D"]))
def test_pooling(virtual_board, seed, dtype, window, channels, kind):
    size, kernel, stride, _, padding = window
    builder = ModelBuilder(seed, dtype)
    builder.pool(builder.input(*size, channels), kind, kernel, stride, padding)
    assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize("kernel", [(1, 2), (2, 2), (4, 2), (16, 16)])
def test_averages_of_a_power_of_two_round_away_from_zero(virtual_board, kernel):
    builder = ModelBuilder(0)
    builder.pool(builder.input(1, 32, 32, 9), "AVERAGE_POOL_2D", kernel, kernel)
    assert_equals_tflm(builder.graph(), virtual_board)


shapes = st.lists(st.integers(1, 7), min_size=1, max_size=4)


@given(
    seeds,
    dtypes,
    shapes,
    st.sets(st.integers(0, 3), min_size=1),
    st.sampled_from(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"]),
)
def test_reductions(virtual_board, seed, dtype, shape, axes, kind):
    assume(dtype != "int16" or not kind.startswith("REDUCE"))  # the reference has none
    builder = ModelBuilder(seed, dtype)
    builder.reduce(kind, builder.input(*shape), sorted({axis % len(shape) - len(shape) for axis in axes}), keep=True)
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, dtypes, shapes, st.sampled_from(["ADD", "SUB", "MUL"]), activations, st.booleans(), st.booleans())
def test_arithmetic(virtual_board, seed, dtype, shape, kind, activation, broadcasts, is_constant):
    builder = ModelBuilder(seed, dtype)
    other = [n if not broadcasts or builder.random.random() < 0.5 else 1 for n in shape][
        broadcasts and len(shape) > 1 :
    ]
    operands = [builder.input(*shape), (builder.constant if is_constant else builder.input)(*other)]
    builder.binary(kind, *operands[:: 1 if seed % 2 else -1], activation)
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, st.sampled_from(["ADD", "SUB", "MUL"]), activations, st.booleans())
def test_int8_arithmetic_on_every_pair_of_values(virtual_board, seed, kind, activation, same_scales):
    builder, codes = ModelBuilder(seed), np.arange(-128, 128, dtype=np.int8)
    output = builder.binary(kind, builder.input(256, 1), builder.input(1, 256), activation)
    if same_scales:  # many sums then fall exactly between two codes
        builder.inputs[1].scales, output.scales = builder.inputs[0].scales, 2 * builder.inputs[0].scales
    assert_equals_tflm(builder.graph(), virtual_board, [codes[:, None], codes[None]])


@given(seeds, dtypes, pairs(1, 6), pairs(1, 5), pairs(1, 3), pairs(1, 6), st.booleans(), st.booleans())
def test_transposed_convolution(virtual_board, seed, dtype, size, kernel, stride, channels, is_same, has_bias):
    builder = ModelBuilder(seed, dtype)
    source, extra = builder.input(1, *size, channels[0]), [seed % s for s in stride]
    sizes = [
        n * s - e if is_same else (n - 1) * s + k + e for n, k, s, e in zip(size, kernel, stride, extra, strict=True)
    ]
    weights, bias = builder.weights(source, (channels[1], *kernel, channels[0]))
    output = builder.tensor((1, *sizes, channels[1]))
    options = {"StrideH": stride[0], "StrideW": stride[1], "Padding": Padding.SAME if is_same else Padding.VALID}
    builder.add(
        "TRANSPOSE_CONV", [output.shape, weights, source, *[bias] * has_bias], output, "TransposeConv", **options
    )
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, dtypes, pairs(0, 3), pairs(0, 3), pairs(1, 2), st.booleans())
def test_padding_before_a_convolution(virtual_board, seed, dtype, rows, columns, stride, depthwise):
    builder = ModelBuilder(seed, dtype)
    source = builder.input(1, 6, 5, 4)
    padded = builder.tensor((1, 6 + sum(rows), 5 + sum(columns), 4), like=source)
    builder.add("PAD", [source, [(0, 0), rows, columns, (0, 0)]], padded, "Pad")
    builder.convolution(padded, 4, (3, 3), stride, padding=Padding.VALID, depthwise=depthwise)
    assert len(compile_graph(builder.graph(), Target.DSP).layers) == (1 if max(*rows, *columns) < 3 else 2)
    assert_equals_tflm(builder.graph(), virtual_board)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_layers_without_a_bias(virtual_board, dtype):
    builder = ModelBuilder(0, dtype)
    source = builder.input(1, 9, 9, 8)
    outputs = builder.convolution(source, 8, (3, 3)), builder.dense(source, 9)
    for operator in builder.operators:
        operator.inputs[2] = None
    assert_equals_tflm(builder.graph(*outputs), virtual_board)


@given(seeds, st.booleans())
def test_32_bit_biases_show_the_last_bits_of_a_multiplier(virtual_board, seed, per_channel):
    builder = ModelBuilder(seed, "int16")
    source = builder.input(1, 30, 30, 4)
    outputs = builder.convolution(source, 9, (1, 1)), builder.dense(source, 9, per_channel=per_channel)
    for operator in builder.operators:
        operator.inputs[2].dtype = np.dtype(np.int32)
    assert_equals_tflm(builder.graph(*outputs), virtual_board)


@given(seeds, dtypes, pairs(1, 3), pairs(1, 11), st.booleans(), st.integers(-14, -9), st.sampled_from([0.0, 1.5]))
def test_lstm(virtual_board, seed, dtype, rows, sizes, is_time_major, cell_power, clip):
    builder, (depth, units) = ModelBuilder(seed, dtype), sizes
    source, hidden = builder.input(*rows, depth), builder.tensor((rows[is_time_major], units))
    hidden.scales = hidden.scales / 4
    cell = (
        builder.tensor(hidden.shape)
        if dtype == "float32"
        else Tensor.quantised(hidden.shape, np.int16, 2.0**cell_power)
    )
    hidden.is_variable = cell.is_variable = True
    weights, biases = zip(*(builder.weights(source, (units, depth), per_channel=False) for _ in range(4)), strict=True)
    recurrent = [builder.weights(hidden, (units, units), per_channel=False)[0] for _ in range(4)]
    inputs = [source, *weights, *recurrent, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
    options = {"FusedActivationFunction": Activation.TANH, "TimeMajor": is_time_major, "CellClip": clip}
    builder.add(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        inputs,
        builder.tensor((*rows, units), like=hidden),
        "UnidirectionalSequenceLSTM",
        **options,
    )
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, dtypes, pairs(1, 40), st.sampled_from([0.1, 1.0, 7.0, 50.0]))
def test_softmax(virtual_board, seed, dtype, shape, beta):
    builder = ModelBuilder(seed, dtype)
    builder.softmax(builder.input(*shape), beta)
    assert_equals_tflm(builder.graph(), virtual_board)


@given(seeds, dtypes, st.lists(st.sampled_from("cdpar"), min_size=3, max_size=9))
def test_networks_whose_buffers_overlap(virtual_board, seed, dtype, kinds):
    builder = ModelBuilder(seed, dtype)
    tensors = [builder.input(1, 12, 10, 4)]
    for kind in kinds:
        x, stride = tensors[-1], (1 + (builder.random.random() < 0.2),) * 2
        if kind == "c":
            x = builder.convolution(
                x, int(builder.random.choice([4, 4, 9])), (int(builder.random.choice([1, 3])),) * 2, stride
            )
        elif kind == "d":
            x = builder.convolution(x, x.shape[3], (3, 3), stride, depthwise=True)
        elif kind == "p":
            x = builder.pool(x, "MAX_POOL_2D", (3, 3), stride)
        elif kind == "a":
            x = builder.binary("ADD", x, next(t for t in tensors if t.shape == x.shape))
        else:
            x = builder.reshape(x, 1, x.shape[2], x.shape[1], x.shape[3])
        tensors.append(x)
    assert_equals_tflm(builder.graph(tensors[-1], tensors[2]), virtual_board)


@pytest.mark.parametrize("height", [3, 16, 17])
def test_sums_of_four_channels_at_once_do_not_overflow(virtual_board, height):
    builder = ModelBuilder(0)
    source = builder.input(2, height, 16, 8)
    pooled = builder.pool(source, "AVERAGE_POOL_2D", (height, 16), (1, 1), Padding.VALID)
    assert_equals_tflm(builder.graph(pooled, builder.reduce("MEAN", source, [1, 2])), virtual_board)


@pytest.mark.parametrize(("dtype", "is_constant"), [("int8", True), ("int8", False), ("float32", False)])
def test_dense_weights_that_vary_or_have_a_zero_point(virtual_board, dtype, is_constant):
    builder = ModelBuilder(0, dtype)
    builder.dense(builder.input(3, 5), 7, Activation.RELU)
    source, _, bias = builder.operators[0].inputs
    weights = builder.operators[0].inputs[1] = builder.constant(7, 5) if is_constant else builder.input(7, 5)
    bias.scales = source.scales * weights.scales
    assert dtype == "float32" or weights.zero_point
    assert_equals_tflm(builder.graph(), virtual_board)


def test_int4_weights(virtual_board):
    builder = ModelBuilder(0)
    builder.dense(builder.convolution(builder.input(1, 4, 4, 3), 5, (3, 3)), 3)
    for operator in builder.operators:
        weights, bias = operator.inputs[1:]
        weights.foreign_type, weights.scales, bias.scales = "int4", 8 * weights.scales, 8 * bias.scales
        weights.data = builder.random.integers(-128, 128, (weights.size + 1) // 2, np.int8)
    assert_equals_tflm(builder.graph(), virtual_board)
