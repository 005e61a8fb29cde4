"""Every operator against both references: TensorFlow Lite Micro bit for bit, and TensorFlow Lite itself."""

import functools

import numpy as np
import pytest

from benchmarks.model_builder import ModelBuilder
from codegen.graph import Graph
from codegen.kernels import KERNELS
from codegen.native import NativeModel
from codegen.tflite_writer import serialise_graph
from codegen.tflm import OPERATOR_SETS, arena_bound_bytes
from codegen.tflm_faults import tflm_fault
from host.measuring.deployment import deploy
from host.measuring.reference import agree
from tests.operator_examples import EXAMPLES, example_graph

# What TFLM's resolver has beyond the version in Zephyr. Its custom operators, for signals and others, stay out.
NEWER_IN_TFLM = {"DYNAMIC_UPDATE_SLICE", "REDUCE_ALL", "REDUCE_MIN", "REVERSE_V2"}
TESTED_ELSEWHERE = {"UNIDIRECTIONAL_SEQUENCE_LSTM", "EvoboardAudio", "READ_VARIABLE", "ASSIGN_VARIABLE"}
NOT_IN_TFLM = {"RELU_N1_TO_1", "TILE", "SELECT", "REDUCE_ANY"}
NOT_IN_TFLITE = {("ADD_N", "int8"), ("CUMSUM", "int8"), ("DIV", "int8")}
ONLY_OPTIMISED_IN_TFLITE = {"CEIL", "CUMSUM", "ELU", "ROUND", "SUM"}  # its reference int8 SUM cannot rescale
CALLS = 6
WITH_RANDOM_OPTIONS = ("BATCH_MATMUL", "CUMSUM")
CASES = [
    (kind, dtype, seed)
    for kind, (_, dtypes) in EXAMPLES.items()
    for dtype in dtypes
    for seed in range(5 if kind in WITH_RANDOM_OPTIONS else 1)
]


def test_every_built_in_operator_of_tflm_is_taken_and_has_an_example():
    settled_before_lowering = {"VAR_HANDLE", "CALL_ONCE"}
    assert OPERATOR_SETS["all"] | NEWER_IN_TFLM <= {*KERNELS, *settled_before_lowering}
    assert set(KERNELS) - {"DEPTH_TO_CROPPED_SPACE"} == {*EXAMPLES, *TESTED_ELSEWHERE}


def random_calls(tensor):
    random = np.random.default_rng(0)
    if tensor.dtype.kind == "f":
        return random.normal(0, 2, (CALLS, *tensor.shape)).astype(tensor.dtype)
    span = np.iinfo(tensor.dtype)
    return random.integers(span.min, span.max, (CALLS, *tensor.shape), tensor.dtype, endpoint=True)


def tflm_results(graph, calls):
    """In the arena that an export would advise."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    oracle = runtime.Interpreter.from_bytes(serialise_graph(graph), arena_size=arena_bound_bytes(graph))
    for values in calls:
        oracle.set_input(values, 0)
        oracle.invoke()
        yield [oracle.get_output(index) for index in range(len(graph.outputs))]


def tflite_results(graph, calls):
    import tensorflow as tf

    kernels = tf.lite.experimental.OpResolverType.BUILTIN_REF
    if graph.operators[-1].kind in ONLY_OPTIMISED_IN_TFLITE:
        kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    oracle = tf.lite.Interpreter(model_content=serialise_graph(graph), experimental_op_resolver_type=kernels)
    oracle.allocate_tensors()
    for values in calls:
        oracle.set_tensor(oracle.get_input_details()[0]["index"], values)
        oracle.invoke()
        yield [oracle.get_tensor(details["index"]) for details in oracle.get_output_details()]


@functools.cache
def compiled_together(dtype):
    """The examples, all of them as one model, and its results. Compiling takes far longer than running."""
    graphs = {case: example_graph(*case) for case in CASES if case[1] == dtype}
    whole = Graph([], [], [])
    for graph in graphs.values():
        whole.inputs += graph.inputs
        whole.outputs += graph.outputs
        whole.operators += graph.operators
    results = NativeModel(whole).stream([random_calls(tensor) for tensor in whole.inputs])
    return graphs, whole, dict(zip(whole.outputs, results, strict=True))


def pairs_of_results(case, oracle):
    graphs, _, results = compiled_together(case[1])
    graph = graphs[case]
    for call, outputs in enumerate(oracle(graph, random_calls(graph.inputs[0]))):
        for tensor, expected in zip(graph.outputs, outputs, strict=True):
            yield results[tensor][call], expected


@pytest.mark.parametrize("case", [case for case in CASES if case[0] not in NOT_IN_TFLM], ids=str)
def test_operators_equal_tflm_unless_it_is_known_to_be_wrong(case):
    is_equal = all(agree(actual.tobytes(), expected) for actual, expected in pairs_of_results(case, tflm_results))
    fault = tflm_fault(example_graph(*case))
    if case[0] == "SPACE_TO_BATCH_ND":  # it pads with what its arena held, which may be right by chance
        assert fault
    else:
        assert is_equal == (fault is None)


@pytest.mark.parametrize("case", [case for case in CASES if case[:2] not in NOT_IN_TFLITE], ids=str)
@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")
def test_operators_follow_tensorflow_lite(case):
    for actual, expected in pairs_of_results(case, tflite_results):
        if expected.dtype.kind == "i" and expected.dtype.itemsize <= 2:  # it rounds a few functions in its own way
            assert np.abs(actual.astype(int) - expected).max() <= 1
        else:
            assert agree(actual.tobytes(), expected)


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_the_board_computes_what_this_computer_does(virtual_board, dtype):
    _, whole, results = compiled_together(dtype)
    calls = [random_calls(tensor) for tensor in whole.inputs]
    runner = virtual_board.runner
    runner.upload(deploy(serialise_graph(whole), "compiled", runner.identity).image)
    runner.load("compiled")
    for call in range(2):
        for index, values in enumerate(calls):
            runner.write_input(index, values[call].tobytes())
        runner.run()
        for index, tensor in enumerate(whole.outputs):
            assert agree(runner.read_output(index, tensor.size_bytes), results[tensor][call]), f"output {index}"


@pytest.mark.parametrize("kind", ["ADD_N", "CUMSUM"])
def test_sums_of_codes_with_a_zero_point_are_right_where_tflm_is_not(kind):
    builder = ModelBuilder(0)
    source = builder.input(1, 3)
    source.zero_points[:] = 20
    inputs, table = ([source, 1], "Cumsum") if kind == "CUMSUM" else ([source, source], "")
    builder.add(kind, inputs, builder.tensor((1, 3), like=source), table)
    graph, calls = builder.graph(), np.array([[[21, 22, 23]]], np.int8)
    right = [21, 23, 26] if kind == "CUMSUM" else [22, 24, 26]
    assert NativeModel(graph).run([calls])[0].ravel().tolist() == right
    assert next(tflm_results(graph, calls))[0].ravel().tolist() != right
    assert kind in tflm_fault(graph)


@pytest.mark.parametrize(
    ("kind", "function"), [("SIN", np.sin), ("COS", np.cos), ("ROUND", np.rint), ("CEIL", np.ceil)]
)
def test_periodic_functions_hold_for_large_arguments(kind, function):
    sizes = np.concatenate([np.geomspace(1e-9, 3e38, 2000), np.arange(0, 9, 0.25)])
    builder, values = ModelBuilder(0, "float32"), np.concatenate([sizes, -sizes]).astype(np.float32)
    builder.add(kind, [builder.input(len(values))], builder.tensor(values.shape))
    actual = NativeModel(builder.graph()).run([values[None]])[0][0]
    assert actual == pytest.approx(function(values.astype(float)), rel=0, abs=3e-7)
