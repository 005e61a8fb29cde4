"""Packs a compiled model into a blob that a runner can execute at any address."""

import struct
import tempfile
from pathlib import Path

from codegen.graph import Graph
from codegen.listening import require_detector
from codegen.memory_plan import align
from codegen.program import Program
from codegen.rendering import C_SOURCES, render
from codegen.toolchain import build_cortex_m_image

BLOB_MAGIC = b"EVB1"
HEADER = struct.Struct("<4s6I")  # `struct blob_header` in zephyr_app/core/engine_compiled.c
SPAN = struct.Struct("<2I")
SECTION_ALIGNMENT_BYTES = 16


def build_blob(program: Program, graph: Graph) -> bytes:
    if graph.metadata.listening:
        require_detector(graph)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "blob.c")
        source.write_text(render("blob.c.j2", program=program, graph=graph), encoding="utf-8")
        code = build_cortex_m_image([source], C_SOURCES / "blob.ld", ["-fropi"])
    spans = b"".join(SPAN.pack(span.offset, span.size_bytes) for span in (*program.inputs, *program.outputs))
    code_offset = align(HEADER.size + len(spans), SECTION_ALIGNMENT_BYTES)
    constants_offset = align(code_offset + len(code), SECTION_ALIGNMENT_BYTES)
    counts = len(program.layers), len(program.inputs), len(program.outputs)
    header = HEADER.pack(BLOB_MAGIC, code_offset, constants_offset, program.arena_bytes, *counts)
    front = (header + spans).ljust(code_offset, b"\0") + code
    return front.ljust(constants_offset, b"\0") + program.constants
