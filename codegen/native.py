"""Builds a model's portable C for this computer, and runs it on batches of inputs."""

import ctypes
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from codegen.graph import Graph, Tensor
from codegen.program import Span, compile_graph
from codegen.rendering import render
from codegen.step import Target
from codegen.toolchain import LIBRARY_SUFFIX, build_host_library


class NativeModel:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._program = graph, compile_graph(graph, Target.PORTABLE)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, "model" + LIBRARY_SUFFIX)
            build_host_library(render("native.c.j2", program=self._program), path, cpu="native")
            self._run = ctypes.CDLL(str(path)).run
        self._run.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
        self._constants = np.frombuffer(self._program.constants, np.uint8).copy()

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each array has one more axis than its tensor, for the examples. Each example starts afresh."""
        arena = np.zeros(self._program.arena_bytes, np.uint8)

        def views(spans: list[Span], tensors: list[Tensor]) -> list[np.ndarray]:
            return [np.ndarray(t.size, t.dtype, arena, span.offset) for span, t in zip(spans, tensors, strict=True)]

        slots, outputs = (
            views(self._program.inputs, self._graph.inputs),
            views(self._program.outputs, self._graph.outputs),
        )
        count = len(inputs[0])
        rows = [np.asarray(values).reshape(count, slot.size) for values, slot in zip(inputs, slots, strict=True)]
        results = [np.empty((count, output.size), output.dtype) for output in outputs]
        addresses = arena.ctypes.data, self._constants.ctypes.data
        for example in range(count):
            for slot, values in zip(slots, rows, strict=True):
                slot[:] = values[example]
            self._run(*addresses)
            for result, output in zip(results, outputs, strict=True):
                result[example] = output
        return [result.reshape(count, *t.shape) for result, t in zip(results, self._graph.outputs, strict=True)]
