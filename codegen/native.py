"""Builds a model's portable C for this computer, and runs it on batches of inputs."""

import ctypes
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from codegen.graph import Graph
from codegen.program import Span, compile_graph
from codegen.rendering import render
from codegen.step import Target
from codegen.toolchain import LIBRARY_SUFFIX, build_host_library, cached_host_library


class NativeModel:
    def __init__(self, graph: Graph, *, keep_in_cache: bool = False) -> None:
        self.graph = graph
        self.program = compile_graph(graph, Target.PORTABLE)
        source = render("native.c.j2", program=self.program)
        if keep_in_cache:
            library = ctypes.CDLL(str(cached_host_library("model", source)))
        else:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                path = Path(folder, "model" + LIBRARY_SUFFIX)
                build_host_library(source, path)
                library = ctypes.CDLL(str(path))
        self._run = library.run
        self._run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint32]
        self._constants = np.frombuffer(self.program.constants, np.uint8).copy()

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each array has one more axis than its tensor, for the examples. Each example starts afresh."""
        results = self._run_layers(inputs, len(self.program.layers), self.program.outputs)
        return [
            r.view(t.dtype).reshape(len(r), *t.shape)
            for r, t in zip(results, self.graph.outputs, strict=True)
        ]

    def layer_output(self, inputs: Sequence[np.ndarray], layer: int) -> bytes:
        return self._run_layers(inputs, layer + 1, [self.program.layers[layer].output])[0].tobytes()

    def _run_layers(self, inputs: Sequence[np.ndarray], end: int, wanted: Sequence[Span]) -> list[np.ndarray]:
        arena = np.zeros(self.program.arena_bytes, np.uint8)

        def view(span: Span) -> np.ndarray:
            return arena[span.offset : span.offset + span.size_bytes]

        slots = [
            view(span).view(t.dtype) for span, t in zip(self.program.inputs, self.graph.inputs, strict=True)
        ]
        results = [np.empty((len(inputs[0]), span.size_bytes), np.uint8) for span in wanted]
        rows = [values.reshape(len(values), math.prod(values.shape[1:])) for values in inputs]
        addresses = arena.ctypes.data, self._constants.ctypes.data
        for example in range(len(inputs[0])):
            for slot, values in zip(slots, rows, strict=True):
                slot[:] = values[example]
            self._run(*addresses, end)
            for result, span in zip(results, wanted, strict=True):
                result[example] = view(span)
        return results
