import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.model_builder import ModelBuilder
from codegen.native import NativeModel
from codegen.tflite_writer import serialise_graph
from host.data.options import DataOptions
from host.measuring.deployment import deploy
from host.measuring.inputs import random_inputs
from host.measuring.reference import agree
from host.tasks.loading import list_material

ROOT = Path(__file__).parents[1]


def command(name, *arguments, **options):
    line = [sys.executable, "-m", f"host.{name}", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=ROOT, **options)


def as_json(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def listed(data, scratch=None, **options):
    return list_material(data, DataOptions(**options), scratch).found


def decoded(data, scratch, **options):
    return list_material(data, DataOptions(**options), scratch).decode(scratch)


def examples(dataset, part):
    return np.concatenate(list(dataset.batches(part)))


def assert_refused(result, *causes):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert "Traceback" not in result.stderr
    for cause in causes:
        assert cause in result.stderr


def small_model(seed=0, channels=8, dtype="int8"):
    builder = ModelBuilder(seed, dtype)
    x = builder.convolution(builder.input(1, 9, 7, 3), channels, (3, 3))
    x = builder.convolution(x, channels, (3, 3), depthwise=True)
    builder.softmax(builder.dense(builder.reduce("MEAN", x, [1, 2]), 5))
    return serialise_graph(builder.graph())


def input_sets(graph):
    """Random inputs, and the extremes of integer ones."""
    inputs = random_inputs(graph)
    yield inputs
    if all(len(tensor.scales) for tensor in graph.inputs):
        spans = [np.iinfo(values.dtype) for values in inputs]
        for choose in (lambda v: v >= 0, lambda v: v == v, lambda v: v != v):
            yield [np.where(choose(v), s.max, s.min).astype(v.dtype) for v, s in zip(inputs, spans, strict=True)]


def assert_equals_tflm(graph, board, inputs=None):
    """Both the portable C on this computer and the Cortex-M4 code on the board."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    content = serialise_graph(graph)
    model = deploy(content, "compiled", board.runner.identity)
    native = NativeModel(model.graph)
    board.runner.upload(model.image)
    for values in [inputs] if inputs else input_sets(graph):
        oracle = runtime.Interpreter.from_bytes(content, arena_size=4 << 20)
        board.runner.load("compiled")
        for index, array in enumerate(values):
            oracle.set_input(array, index)
            board.runner.write_input(index, array.tobytes())
        oracle.invoke()
        board.runner.run()
        for index, on_host in enumerate(native.run([array[None] for array in values])):
            expected = oracle.get_output(index)
            assert agree(on_host.tobytes(), expected), "portable C"
            assert agree(board.runner.read_output(index, expected.nbytes), expected), "Cortex-M4 code"
