"""The outputs that a board should give."""

from collections.abc import Sequence

import numpy as np

from codegen.audio_front_end import OPERATOR_NAME
from codegen.graph import Graph, ModelError
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from host.measuring.oracle import tflm_outputs

FLOAT_TOLERANCE = 1e-4


def reference_outputs(
    content: bytes, graph: Graph, inputs: Sequence[np.ndarray]
) -> tuple[str, list[np.ndarray]] | None:
    """The outputs, and the name of what computed them."""
    if not graph.outputs:
        return None
    if _suits_tflm(content, graph) and (outputs := tflm_outputs(content, inputs)):
        return "TensorFlow Lite Micro's reference kernels", outputs
    try:
        outputs = NativeModel(graph).run([np.asarray(values)[None] for values in inputs])
    except ModelError:
        return None
    return "evoboard's portable C on this computer", [values[0] for values in outputs]


def _suits_tflm(content: bytes, graph: Graph) -> bool:
    """It infers no shapes, and pads a quantised SPACE_TO_BATCH_ND with a value that it never sets."""
    for declared, operator in zip(parse_graph(content).operators, graph.operators, strict=True):
        was_resized = [t.shape for t in declared.outputs] != [t.shape for t in operator.outputs]
        pads_wrongly = operator.kind == "SPACE_TO_BATCH_ND" and operator.output.dtype.kind != "f"
        if operator.kind == OPERATOR_NAME or pads_wrongly or was_resized:
            return False
    return True


def agree(actual: bytes, expected: np.ndarray) -> bool:
    values, expected = np.frombuffer(actual, expected.dtype), expected.ravel()
    if expected.dtype.kind != "f":
        return np.array_equal(values, expected)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    return np.allclose(values, expected, rtol=0, atol=FLOAT_TOLERANCE * largest, equal_nan=True)
