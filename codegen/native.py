"""Builds a model's portable C for this computer, and runs it on batches of inputs."""

import ctypes
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from codegen.graph import EndlessLoopError, Graph
from codegen.memory_plan import align
from codegen.program import compile_graph
from codegen.rendering import render
from codegen.step import Target
from codegen.toolchain import LIBRARY_SUFFIX, build_host_library, cached_host_library

MAX_LOOP_WORK = 2 * 10**9  # in one call: at least half a minute on a board
COUNTER_BYTES = 8


class NativeModel:
    def __init__(self, graph: Graph, *, cached: bool = False) -> None:
        """The cache is for a model that will be asked again. A search's candidates would only fill it."""
        self._graph, self._program = graph, compile_graph(graph, Target.PORTABLE)
        self._work_offset = align(self._program.arena_bytes, COUNTER_BYTES)
        limit = {"work_offset": self._work_offset, "max_loop_work": MAX_LOOP_WORK}
        source = render("native.c.j2", program=self._program, **limit)
        self._library = ctypes.CDLL(str(cached_host_library("model", source))) if cached else _built_afresh(source)
        self._library.reset.argtypes = [ctypes.c_void_p]
        self._library.run.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_size_t, ctypes.c_bool]
        self._library.run.restype = ctypes.c_bool
        self._constants = np.frombuffer(self._program.constants, np.uint8).copy()
        self._stream_arena: np.ndarray | None = None

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each array has one more axis than its tensor, for the examples. Each example starts afresh."""
        return self._calls(self._fresh_arena(), inputs, keeps_state=False)

    def stream(self, inputs: Sequence[np.ndarray], *, restart: bool = True) -> list[np.ndarray]:
        """Like `run`, but the first axis is consecutive calls. Without `restart`, it continues the last stream."""
        if restart or self._stream_arena is None:
            self._stream_arena = self._fresh_arena()
        return self._calls(self._stream_arena, inputs, keeps_state=True)

    def _fresh_arena(self) -> np.ndarray:
        arena = np.zeros(self._work_offset + COUNTER_BYTES, np.uint8)
        self._library.reset(arena.ctypes.data)
        return arena

    def _calls(self, arena: np.ndarray, inputs: Sequence[np.ndarray], *, keeps_state: bool) -> list[np.ndarray]:
        count = len(inputs[0])
        rows = [
            np.ascontiguousarray(values, tensor.dtype).reshape(count, tensor.size)
            for values, tensor in zip(inputs, self._graph.inputs, strict=True)
        ]
        results = [np.empty((count, *tensor.shape), tensor.dtype) for tensor in self._graph.outputs]
        sources, targets = _addresses(rows), _addresses(results)
        if not self._library.run(arena.ctypes.data, self._constants.ctypes.data, sources, targets, count, keeps_state):
            raise EndlessLoopError("a WHILE loop does not end for this input, or would take a board over half a minute")
        return results


def _built_afresh(source: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "model" + LIBRARY_SUFFIX)
        build_host_library(source, path, cpu="native")
        return ctypes.CDLL(str(path))


def _addresses(arrays: Sequence[np.ndarray]) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
