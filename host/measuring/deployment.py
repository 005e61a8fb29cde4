"""Prepares a model for an engine, and refuses one that cannot fit before anything is uploaded."""

from dataclasses import dataclass

from codegen.blob import build_blob
from codegen.graph import Graph, require
from codegen.program import Program, compile_graph
from codegen.step import Target
from codegen.tflite_reader import parse_graph
from host.board.client import Identity
from host.errors import InputError

ENGINES = ("compiled", "tflm")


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
        require_room(len(content), 0)
        return Deployment(engine, content, graph, content, None, in_ram)
    program = compile_graph(graph, Target.DSP)
    require_room(len(program.constants), program.arena_bytes)
    image = build_blob(program)
    require_room(len(image), program.arena_bytes)
    return Deployment(engine, content, graph, image, program, in_ram)
