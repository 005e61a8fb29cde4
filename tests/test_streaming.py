"""Models that keep state in resource variables, over many calls in a row."""

import numpy as np
import pytest
from tflite import Padding

from benchmarks.detectors import detector, sample_filter
from benchmarks.model_builder import ModelBuilder
from codegen.building import Chain, last_rows, variable_handle
from codegen.graph import Graph, ModelError, Operator
from codegen.native import NativeModel
from codegen.program import compile_graph
from codegen.step import Target
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.measuring.deployment import deploy
from host.measuring.reference import agree
from host.measuring.session import measure
from tests.support import assert_equals_tflm


def random_calls(tensor, calls):
    random = np.random.default_rng(0)
    if tensor.dtype.kind == "f":
        return random.normal(size=(calls, *tensor.shape)).astype(tensor.dtype)
    span = np.iinfo(tensor.dtype)
    return random.integers(span.min, span.max, (calls, *tensor.shape), tensor.dtype, endpoint=True)


def assert_streams_like_tflm(content, board, calls=12):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    oracle = runtime.Interpreter.from_bytes(content, arena_size=1 << 20)
    model = deploy(content, "compiled", board.runner.identity)
    inputs = random_calls(model.graph.inputs[0], calls)
    on_host = NativeModel(model.graph).stream([inputs])
    board.runner.upload(model.image)
    board.runner.load("compiled")
    for call, values in enumerate(inputs):
        oracle.set_input(values, 0)
        oracle.invoke()
        board.runner.write_input(0, values.tobytes())
        board.runner.run()
        for index, results in enumerate(on_host):
            expected = oracle.get_output(index)
            assert agree(results[call].tobytes(), expected), f"portable C, call {call}"
            assert agree(board.runner.read_output(index, expected.nbytes), expected), f"Cortex-M4 code, call {call}"


def causal_network(seed, dtype):
    builder = ModelBuilder(seed, dtype)
    random = builder.random
    steps, channels = 1 + seed % 5, (8, 6, 3, 20)[seed % 4]
    x = builder.input(1, steps, 1, channels)
    for _ in range(3):
        taps, dilation = int(random.integers(2, 14)), int(random.choice([1, 1, 2]))
        joined = builder.with_history(x, (taps - 1) * dilation)
        y = builder.convolution(
            joined, channels, (taps, 1), dilation=(dilation, 1), padding=Padding.VALID, activation=0, depthwise=True
        )
        y = builder.convolution(y, channels, (1, 1))
        if random.random() < 0.5:
            builder.operators.append(last_rows(joined, steps))
            x = builder.operators[-1].output
        x = builder.binary("ADD", x, y)
    builder.pool(builder.with_history(x, 2), "AVERAGE_POOL_2D", (3, 1), (1, 1), Padding.VALID)
    return builder.graph()


@pytest.mark.parametrize(("seed", "dtype"), [*enumerate(["int8"] * 6 + ["int16"] * 2 + ["float32"])])
def test_causal_networks_equal_tflm(virtual_board, seed, dtype):
    assert_streams_like_tflm(serialise_graph(causal_network(seed, dtype)), virtual_board, calls=30)


@pytest.mark.parametrize(("steps", "rows", "width"), [(1, 5, 3), (7, 1, 1), (2, 90, 4), (100, 64, 4)])
def test_histories_that_are_outputs_or_feed_each_other(virtual_board, steps, rows, width):
    builder = ModelBuilder(0)
    source = builder.input(1, steps, width)
    first = builder.with_history(source, rows)
    kept = builder.operators[-2].output
    second, sibling = builder.with_history(first, rows + 1), builder.with_history(source, 2 * rows)
    total = builder.binary("ADD", sibling, sibling)
    assert_streams_like_tflm(serialise_graph(builder.graph(second, total)), virtual_board)
    assert_streams_like_tflm(serialise_graph(builder.graph(kept, builder.binary("ADD", second, second))), virtual_board)


def test_a_variable_that_is_no_history_starts_from_its_initial_values(virtual_board):
    builder = ModelBuilder(1)
    source, initial = builder.input(1, 9), builder.constant(1, 9)
    first, handle = variable_handle("total"), variable_handle("total")
    start = Graph([], [], [first, Operator("ASSIGN_VARIABLE", [first.output, initial], [])])
    builder.operators += [
        Operator("CALL_ONCE", [], [], {}, "CallOnceOptions", [], {"InitSubgraphIndex": start}),
        handle,
    ]
    before = builder.add("READ_VARIABLE", [handle.output], builder.tensor((1, 9), like=initial))
    total = builder.add("ADD", [before, source], builder.tensor((1, 9), like=initial), "Add")
    builder.operators.append(Operator("ASSIGN_VARIABLE", [handle.output, total], []))
    assert_streams_like_tflm(serialise_graph(builder.graph(before, total)), virtual_board)


def test_a_stream_can_be_continued_and_run_starts_afresh():
    chain = Chain(ModelBuilder(0).input(1, 2, 1))
    chain.with_history(3)
    model, zero = NativeModel(chain.graph()), chain.input.zero_point
    calls = np.arange(6).reshape(3, 1, 2, 1)
    whole = [[zero, zero, zero, 0, 1], [zero, 0, 1, 2, 3], [1, 2, 3, 4, 5]]
    assert model.stream([calls])[0].reshape(3, 5).tolist() == whole
    assert model.stream([calls[:2]])[0].reshape(2, 5).tolist() == whole[:2]
    assert model.run([calls])[0][2].ravel().tolist() == [zero, zero, zero, 4, 5]
    assert model.stream([calls[2:]], restart=False)[0].ravel().tolist() == whole[2]


def test_a_history_is_held_once_and_only_its_kept_rows_move():
    builder = ModelBuilder(0)
    x = builder.convolution(builder.input(1, 1, 1, 8), 64, (1, 1))
    builder.convolution(builder.with_history(x, 20), 64, (21, 1), padding=Padding.VALID, depthwise=True)
    graph = builder.graph()
    program = compile_graph(graph, Target.DSP)
    kinds = [graph.operators[layer.operator_index].kind for layer in program.layers]
    assert kinds == ["CONV_2D", "DEPTHWISE_CONV_2D", "ASSIGN_VARIABLE"]
    assert program.arena_bytes < 21 * 64 + 256


def test_a_variable_without_a_handle_is_refused():
    graph = causal_network(0, "int8")
    graph.operators = [operator for operator in graph.operators if operator.kind != "VAR_HANDLE"]
    with pytest.raises(ModelError, match="no VAR_HANDLE"):
        compile_graph(graph, Target.DSP)


def test_bench_checks_a_streaming_model_against_tflm(virtual_board):
    content = serialise_graph(causal_network(0, "int8"))
    result = measure(virtual_board, deploy(content, "compiled", virtual_board.runner.identity))
    assert result.matches_reference
    assert "TensorFlow Lite Micro" in result.reference


@pytest.mark.parametrize("name", ["alexa", "okay_nabu", "vad"])
def test_micro_wake_word_models_equal_tflm(virtual_board, reference_folder, name):
    content = (reference_folder / "models" / "streaming" / f"{name}.tflite").read_bytes()
    graph = parse_graph(content)
    # The final score of noise is nearly always 0, which would hide a fault.
    graph.outputs.append(next(op.input() for op in graph.operators if op.kind == "FULLY_CONNECTED"))
    assert_streams_like_tflm(serialise_graph(graph), virtual_board, calls=100)


@pytest.mark.parametrize("bias_type", [None, np.int32, np.int64])
@pytest.mark.parametrize(
    ("taps", "stride", "shift"),
    [
        ([-1, 1], 1, 0),
        ([1, -1], 1, 1),
        ([-64, 64], 1, 7),
        ([-31, 32], 1, 5),
        ([-3, -20, -41, -30, 30, 41, 20, 3], 2, 7),
        ([*range(-127, 128, 17)], 2, 8),
        ([5, 90, -128], 3, 2),
    ],
)
def test_filters_of_samples_equal_tflm(virtual_board, taps, stride, shift, bias_type):
    builder = ModelBuilder(0, "int16")
    sample_filter(builder, builder.input(1, 215, 1, 1), taps, stride, shift, bias_type)
    assert_equals_tflm(builder.graph(), virtual_board)


def test_the_tflm_engine_keeps_a_detectors_state(renode_board):
    graph, runner = detector(2, 8, decimates=True), renode_board.runner
    runner.upload(deploy(serialise_graph(graph), "tflm", runner.identity).image)
    runner.load("tflm")
    inputs = random_calls(graph.inputs[0], 6)
    (expected,) = NativeModel(graph).stream([inputs])
    assert len(np.unique(expected)) > 3
    for values, scores in zip(inputs, expected, strict=True):
        runner.write_input(0, values.tobytes())
        runner.run()
        assert runner.read_output(0, scores.nbytes) == scores.tobytes()
