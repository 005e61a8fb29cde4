"""The outputs that a board should give."""

from collections.abc import Sequence

import numpy as np

from codegen.audio_front_end import OPERATOR_NAME
from codegen.graph import Graph, ModelError
from codegen.native import NativeModel
from host.measuring.oracle import tflm_outputs

FLOAT_TOLERANCE = 1e-4


def reference_outputs(
    content: bytes, graph: Graph, inputs: Sequence[np.ndarray]
) -> tuple[str, list[np.ndarray]] | None:
    """The outputs, and the name of what computed them."""
    has_front_end = any(operator.kind == OPERATOR_NAME for operator in graph.operators)
    if not has_front_end and (outputs := tflm_outputs(content, inputs)):
        return "TensorFlow Lite Micro's reference kernels", outputs
    try:
        outputs = NativeModel(graph).run([np.asarray(values)[None] for values in inputs])
    except ModelError:
        return None
    return "evoboard's portable C on this computer", [values[0] for values in outputs]


def agree(actual: bytes, expected: np.ndarray) -> bool:
    values, expected = np.frombuffer(actual, expected.dtype), expected.ravel()
    if expected.dtype.kind != "f":
        return np.array_equal(values, expected)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    return np.allclose(values, expected, rtol=0, atol=FLOAT_TOLERANCE * largest, equal_nan=True)
