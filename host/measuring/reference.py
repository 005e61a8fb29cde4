"""The outputs that a board should give."""

from collections.abc import Sequence

import numpy as np

from codegen.audio_front_end import OPERATOR_NAME
from codegen.graph import EndlessLoopError, Graph, ModelError
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from codegen.tflm_faults import tflm_fault
from host.measuring.oracle import tflm_outputs

FLOAT_TOLERANCE = 1e-4


def reference_outputs(
    content: bytes, graph: Graph, inputs: Sequence[np.ndarray]
) -> tuple[str, list[np.ndarray]] | None:
    """The outputs, and the name of what computed them."""
    if not graph.outputs or any(tensor.is_pruned for tensor in graph.outputs):  # of a model that was cut short
        return None
    fault = tflm_fault(parse_graph(content))
    has_audio = any(operator.kind == OPERATOR_NAME for operator in graph.operators)
    if not fault and not has_audio and (outputs := tflm_outputs(content, inputs)):
        return "TensorFlow Lite Micro's reference kernels", outputs
    try:
        outputs = NativeModel(graph).run([np.asarray(values)[None] for values in inputs])
    except ModelError:
        return None
    reason = f" (TFLM is wrong for this model: {fault})" if fault else ""
    return f"evoboard's portable C on this computer{reason}", [values[0] for values in outputs]


def require_loops_to_end(graph: Graph, inputs: Sequence[np.ndarray]) -> None:
    """This computer finds that out long before a board, or TFLM, is given up on."""
    if any(operator.kind == "WHILE" for operator in graph.all_operators):
        try:
            NativeModel(graph).run([np.asarray(values)[None] for values in inputs])
        except EndlessLoopError:
            raise
        except ModelError:  # only the tflm engine can run it
            return


def agree(actual: bytes, expected: np.ndarray) -> bool:
    values, expected = np.frombuffer(actual, expected.dtype), expected.ravel()
    if expected.dtype.kind != "f":
        return np.array_equal(values, expected)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    return np.allclose(values, expected, rtol=0, atol=FLOAT_TOLERANCE * largest, equal_nan=True)
