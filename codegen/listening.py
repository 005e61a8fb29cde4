"""A detector's decision on this computer, by the C that the device runs."""

import ctypes
from functools import cache

import numpy as np

from codegen.graph import Graph, require
from codegen.metadata import Listening
from codegen.rendering import render
from codegen.toolchain import cached_host_library

NO_EVENT = -1


def require_detector(graph: Graph) -> Listening:
    metadata = graph.metadata
    problem = "the file is damaged: its description as a detector does not fit its input and output"
    require(metadata.listening and metadata.sample_rate and len(graph.inputs) == len(graph.outputs) == 1, problem)
    assert metadata.listening
    source, scores = graph.inputs[0], graph.outputs[0]
    require(len(source.shape) >= 2 and source.dtype in (np.int16, np.float32), problem)
    require(scores.dtype == np.int8 and scores.shape[2:] == (len(metadata.labels or ()),), problem)
    return metadata.listening


def calls_per_s(graph: Graph) -> float | None:
    """None for a model that does not listen."""
    if not graph.metadata.listening:
        return None
    require_detector(graph)
    assert graph.metadata.sample_rate
    return graph.metadata.sample_rate / graph.inputs[0].shape[1]


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(cached_host_library("listen", render("listening/native.c.j2"))))
    library.decide.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32, ctypes.c_int64, ctypes.c_void_p]
    return library


def decide(scores: np.ndarray, threshold: int, lock_out_steps: int) -> np.ndarray:
    """The label that each call reports, or NO_EVENT. The axes of `scores` are call, step and label."""
    calls, steps, labels = scores.shape
    rule = np.array([labels, threshold, lock_out_steps], np.int32)
    codes = np.ascontiguousarray(scores, np.int8)
    events = np.empty(calls, np.int16)
    _library().decide(rule.ctypes.data, codes.ctypes.data, steps, calls, events.ctypes.data)
    return events
