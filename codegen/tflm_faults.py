"""The models that TensorFlow Lite Micro runs without complaint, but wrongly."""

import copy

from codegen.graph import Graph, ModelError, Operator
from codegen.lowering import lower_graph
from codegen.step import Target


def tflm_fault(declared: Graph) -> str | None:
    """What TFLM gets wrong in this model, if anything. The shapes must still be those of the file."""
    for operator in declared.all_operators:
        if fault := _operator_fault(operator):
            return fault
    if any(tensor.has_free_sizes for operator in declared.operators for tensor in operator.outputs):
        return _shape_fault(declared)
    return None


def _operator_fault(operator: Operator) -> str | None:
    source, widths = operator.optional_input(0), operator.optional_input(2)
    if any(tensor and tensor.was_outside for tensor in operator.inputs):
        return "it does not find weights that are stored after the file's tables"
    if operator.kind == "SPACE_TO_BATCH_ND" and widths and (widths.data is None or widths.data.any()):
        return "it pads a SPACE_TO_BATCH_ND with a value that it never sets"
    if source is None or len(source.scales) != 1 or len(operator.outputs) != 1:
        return None
    units = [(tensor.scales.tolist(), tensor.zero_point) for tensor in (source, operator.output)]
    if operator.kind == "RELU6" and units[0] != units[1]:
        return "its RELU6 ignores the output's scale"
    if operator.kind in ("ADD_N", "CUMSUM") and source.zero_point:
        return f"its {operator.kind} subtracts the zero point once too often"
    if operator.kind == "SVDF" and (state := operator.optional_input(4)) and state.zero_point:
        return "its SVDF lets a state with a zero point overflow"
    return None


def _shape_fault(declared: Graph) -> str | None:
    settled = copy.deepcopy(declared)
    try:
        lower_graph(settled, Target.PORTABLE)
    except ModelError:
        return None
    for theirs, ours in zip(declared.operators, settled.operators, strict=True):
        if [tensor.shape for tensor in theirs.outputs] != [tensor.shape for tensor in ours.outputs]:
            return f"it does not work out the size of a {theirs.kind}, which the file leaves free"
    return None
