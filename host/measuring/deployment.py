"""Prepares a model for an engine, and refuses one that cannot fit before anything is uploaded."""

from dataclasses import dataclass

from codegen.blob import build_blob
from codegen.graph import Graph, ModelError, UnsupportedError, require
from codegen.lowering import require_not_hybrid
from codegen.program import Program, compile_graph
from codegen.step import Target
from codegen.tflite_reader import parse_graph
from codegen.tflm import OPERATOR_SETS
from host.board.client import Identity
from host.records.errors import InputError

ENGINES = ("compiled", "tflm")
HOPELESS_FACTOR = 4  # what is this much too large is refused without the work of compiling it
WEIGHTED_OPERATORS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")


class TooLargeError(ModelError):
    """The model does not fit the board's memory."""


@dataclass(frozen=True)
class Deployment:
    engine: str
    content: bytes  # the .tflite file
    graph: Graph
    image: bytes  # what is uploaded
    program: Program | None
    in_ram: bool


def require_engine(engine: str, board: Identity) -> None:
    if engine not in board.engines:
        raise InputError(f"this board has no {engine} engine; it is part of the Zephyr image, on silicon or in Renode")


def deploy(content: bytes, engine: str, board: Identity, *, in_ram: bool = False) -> Deployment:
    require_engine(engine, board)
    graph = parse_graph(content)
    if engine == "tflm":
        missing = sorted({operator.kind for operator in graph.all_operators} - set(board.engines[engine]))
        require(not missing, f"the firmware's tflm engine lacks the operators {', '.join(missing)}")
        require_not_hybrid(graph)
        _require_room(board, in_ram, len(content), _largest_result_bytes(graph))
        return Deployment(engine, content, graph, content, None, in_ram)
    weight_bytes, result_bytes = _weight_bytes(graph), _largest_result_bytes(graph)
    if weight_bytes > HOPELESS_FACTOR * board.store_bytes or result_bytes > HOPELESS_FACTOR * board.arena_bytes:
        _require_room(board, in_ram, weight_bytes, result_bytes)
    program = _compile(graph)
    _require_room(board, in_ram, len(program.constants), program.arena_bytes)
    image = build_blob(program, graph)
    _require_room(board, in_ram, len(image), program.arena_bytes)
    return Deployment(engine, content, graph, image, program, in_ram)


def _compile(graph: Graph) -> Program:
    try:
        return compile_graph(graph, Target.DSP)
    except UnsupportedError as error:
        if all(operator.kind in OPERATOR_SETS["all"] for operator in graph.all_operators):
            error.args = (f"{error}. The tflm engine, on a board or in Renode, has all its operators",)
        raise


def _weight_bytes(graph: Graph) -> int:
    weights = {op.optional_input(1) for op in graph.operators if op.kind in WEIGHTED_OPERATORS}
    return sum(tensor.size_bytes for tensor in weights if tensor and tensor.data is not None)


def _largest_result_bytes(graph: Graph) -> int:
    results = (tensor for operator in graph.operators for tensor in operator.outputs)
    return max(tensor.size_bytes for tensor in (*graph.inputs, *results))


def _require_room(board: Identity, in_ram: bool, image_bytes: int, arena_bytes: int) -> None:
    for memory, needed_bytes, available_bytes in (
        ("flash", image_bytes * (not in_ram), board.store_bytes),
        ("RAM", arena_bytes + image_bytes * in_ram, board.arena_bytes),
    ):
        if needed_bytes > available_bytes:
            raise TooLargeError(f"it needs {needed_bytes:,} bytes of {memory}, and the board has {available_bytes:,}")
