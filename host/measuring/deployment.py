"""Prepares a model for an engine, and refuses one that cannot fit before anything is uploaded."""

from dataclasses import dataclass

from codegen.blob import build_blob
from codegen.graph import Graph, UnsupportedError, require
from codegen.lowering import require_not_hybrid
from codegen.program import Program, compile_graph
from codegen.step import Target
from codegen.tflite_reader import parse_graph
from codegen.tflm import OPERATOR_SETS
from host.board.client import Identity
from host.errors import InputError

ENGINES = ("compiled", "tflm")
WEIGHTED_OPERATORS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")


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
    kinds = {operator.kind for operator in graph.operators}

    def require_room(image_bytes: int, arena_bytes: int) -> None:
        ram_bytes = arena_bytes + image_bytes * in_ram
        require(
            in_ram or image_bytes <= board.store_bytes,
            f"it needs {image_bytes:,} bytes of flash, and the board has {board.store_bytes:,}",
        )
        require(
            ram_bytes <= board.arena_bytes,
            f"it needs {ram_bytes:,} bytes of RAM, and the board has {board.arena_bytes:,}",
        )

    if engine == "tflm":
        missing = sorted(kinds - set(board.engines[engine]))
        require(not missing, f"the firmware's tflm engine lacks the operators {', '.join(missing)}")
        require_not_hybrid(graph)
        require_room(len(content), max(tensor.size_bytes for tensor in graph.inputs + graph.outputs))
        return Deployment(engine, content, graph, content, None, in_ram)
    # What is plainly too large is refused without the work of compiling it.
    weights = {
        t for op in graph.operators if op.kind in WEIGHTED_OPERATORS for t in op.inputs[1:2] if t and t.data is not None
    }
    largest_bytes = max((t.size_bytes for op in graph.operators for t in op.outputs), default=0)
    weight_bytes = sum(tensor.size_bytes for tensor in weights)
    if weight_bytes > 4 * board.store_bytes or largest_bytes > 4 * board.arena_bytes:
        require_room(weight_bytes, largest_bytes)
    try:
        program = compile_graph(graph, Target.DSP)
    except UnsupportedError as error:
        if kinds <= OPERATOR_SETS["all"]:
            raise UnsupportedError(
                f"{error}. The tflm engine, on a board or in Renode, has all its operators"
            ) from error
        raise
    require_room(len(program.constants), program.arena_bytes)
    image = build_blob(program)
    require_room(len(image), program.arena_bytes)
    return Deployment(engine, content, graph, image, program, in_ram)
