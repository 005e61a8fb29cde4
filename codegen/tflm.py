"""The operator resolver and arena size for TensorFlow Lite Micro, in the version that Zephyr 4.3 ships."""

from collections.abc import Iterable

from codegen.audio_front_end import OPERATOR_NAME
from codegen.graph import Graph, Operator, Tensor, require
from codegen.memory_plan import Buffer, align, arena_bytes, plan_memory
from codegen.rendering import render

_COMMON = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE EXPAND_DIMS FULLY_CONNECTED GATHER
    LOGISTIC MAX_POOL_2D MEAN MUL PACK PAD QUANTIZE REDUCE_MAX RELU RELU6 RESHAPE SHAPE SLICE SOFTMAX SQRT
    SQUEEZE STRIDED_SLICE SUM TANH TRANSPOSE
    ASSIGN_VARIABLE CALL_ONCE READ_VARIABLE VAR_HANDLE SPLIT_V
"""
_OTHERS = """
    ABS ADD_N ARG_MAX ARG_MIN BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO
    CAST CEIL COS CUMSUM DEPTH_TO_SPACE DIV ELU EMBEDDING_LOOKUP EQUAL EXP FILL FLOOR FLOOR_DIV FLOOR_MOD GATHER_ND
    GREATER GREATER_EQUAL HARD_SWISH IF L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND
    LOGICAL_NOT LOGICAL_OR LOG_SOFTMAX MAXIMUM MINIMUM MIRROR_PAD NEG NOT_EQUAL PADV2 PRELU
    RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR ROUND RSQRT SELECT_V2 SIN SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT
    SQUARE SQUARED_DIFFERENCE SUB SVDF TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK WHILE ZEROS_LIKE
"""
_IRREGULAR_CALLS = {
    "BATCH_MATMUL": "AddBatchMatMul()",
    "CUMSUM": "AddCumSum()",
    "PADV2": "AddPadV2()",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "AddUnidirectionalSequenceLSTM()",
    OPERATOR_NAME: f'AddCustom("{OPERATOR_NAME}", evoboard_audio_operator())',
}
OPERATOR_SETS = {"common": {OPERATOR_NAME, *_COMMON.split()}, "all": {OPERATOR_NAME, *(_COMMON + _OTHERS).split()}}


def arena_bound_bytes(graph: Graph) -> int:
    """A generous estimate from the file alone. `bench --engine tflm` gives what is really used."""
    return align(_graph_bytes(graph) + 4096, 16)


def _graph_bytes(graph: Graph) -> int:
    buffers = {tensor: Buffer(align(tensor.size_bytes, 16), 0, 0) for tensor in graph.inputs}
    lasting_bytes = scratch_bytes = 0
    for time, operator in enumerate(graph.operators):
        operands: list[Tensor] = [*filter(None, operator.inputs), *operator.outputs]
        for tensor in (tensor for tensor in operands if tensor.data is None):
            buffer = buffers.setdefault(tensor, Buffer(align(tensor.size_bytes, 16), time, time))
            buffer.last_step = len(graph.operators) if tensor in graph.outputs else time
            lasting_bytes += buffer.size_bytes if tensor.is_variable else 0
        lasting_bytes += 256 + 32 * len(operands) + _lasting_bytes(operator)
        scratch_bytes = max(scratch_bytes, _scratch_bytes(operator) + sum(t.size for t in operands if t.was_int4))
    # Its planner packs less tightly than ours.
    planned_bytes = arena_bytes(plan_memory(list(buffers.values()))) * 5 // 4 if buffers else 0
    return planned_bytes + lasting_bytes + scratch_bytes


def _lasting_bytes(operator: Operator) -> int:
    """What a kernel keeps for as long as the interpreter lives."""
    if operator.kind == "ASSIGN_VARIABLE":
        return operator.input(1).size_bytes + 256
    if operator.kind == "BATCH_MATMUL":  # both matrices transposed, and a sum for each row
        return sum(operator.input(i).size_bytes + 4 * max(operator.input(i).shape) for i in range(2))
    channel_bytes = 12 * operator.outputs[0].shape[-1] if operator.multiply_adds else 0
    return channel_bytes + sum(_graph_bytes(graph) for graph in operator.subgraphs.values())


def _scratch_bytes(operator: Operator) -> int:
    """The more of what the reference kernel and CMSIS-NN's borrow."""
    if not operator.outputs or not operator.outputs[0].size:
        return 0
    output = operator.outputs[0]
    channels = output.shape[-1] if output.shape else 1
    if operator.kind == "TRANSPOSE_CONV":  # every sum, a few rows of them again, and the weights reversed
        weights = operator.input(1)
        rows, columns = weights.shape[1] + operator.options["StrideH"], weights.shape[2] + output.shape[2]
        return 4 * output.dtype.itemsize * output.size + 4 * rows * columns * channels + 5 * weights.size
    if operator.kind in ("MEAN", "SUM", "AVERAGE_POOL_2D"):
        return 4 * (channels if operator.kind == "AVERAGE_POOL_2D" else output.size)
    if operator.kind in ("SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"):
        return 16 * sum(tensor.size for tensor in operator.inputs if tensor and tensor.is_variable)
    if operator.kind == OPERATOR_NAME:
        return 4 * operator.input(2).size + 8
    if operator.kind == "DEPTHWISE_CONV_2D":
        return 4 * operator.input(1).size
    return 8 * operator.multiply_adds // output.size + 4 * channels if operator.multiply_adds else 0


def least_arena_bytes(graph: Graph, used_bytes: int) -> int:
    """TFLM plans in the bytes that will hold the activations. For a tiny model, planning needs more than they do."""
    operands = [{*filter(None, operator.inputs), *operator.outputs} for operator in graph.operators]
    tensors = set[Tensor]().union(*operands)
    buffers = sum(tensor.data is None for tensor in tensors) + len(operands)  # with a scratch buffer for each operator
    planning_bytes = 24 * (len(tensors) + len(operands)) + 40 * buffers + 512
    activation_bytes = max(sum(t.size_bytes for t in used if t.data is None and not t.is_variable) for used in operands)
    return align(used_bytes + max(0, planning_bytes - activation_bytes), 16)


def resolver_header(name: str, operators: Iterable[str]) -> str:
    kinds = sorted(set(operators))
    missing = [kind for kind in kinds if kind not in OPERATOR_SETS["all"]]
    require(not missing, f"TensorFlow Lite Micro lacks the operators {', '.join(missing)}")
    calls = {kind: _IRREGULAR_CALLS.get(kind, f"Add{kind.title().replace('_', '')}()") for kind in kinds}
    return render("runner/resolver.h.j2", name=name, calls=calls)
