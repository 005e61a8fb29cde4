"""Small loops, each of which brings out one of a chip's timings."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from codegen.blob import BLOB_MAGIC, HEADER
from codegen.rendering import C_SOURCES
from codegen.toolchain import build_cortex_m_image

CODE_OFFSET = 32
DATA_BYTES = 64
INSTRUCTIONS = 50_000  # in each probe, so that the call around it does not matter
ADDITION = "add.w r3, r3, #1"
LOOP_BYTES = (384, 768, 1536, 3072, 6144, 12288, 24576)  # between the sizes that a cache may have

# A blob's entry: r0 is the arena, and r1 the constants. The layers r2 to r3 are none when it is loaded.
SOURCE = """
__attribute__((naked, section(".entry"))) void entry(void)
{{
    __asm__("cmp r2, r3; it eq; bxeq lr; movw r2, #{rounds};"
            "1: .rept {copies}; {body}; .endr; subs r2, #1; bne.w 1b; bx lr");
}}
"""


@dataclass(frozen=True)
class Probe:
    name: str
    image: bytes
    inputs: tuple[bytes, ...] = ()


def small_probes() -> list[Probe]:
    return [
        *(_loop(f"a loop of {size:,} bytes", ADDITION, copies=size // 4) for size in LOOP_BYTES),
        _loop("short jumps", "b.w 2f; nop.w; 2:", copies=16),
        _loop("jumps through 32 kB", "b.w 2f; .space 60; 2:", copies=512),
        _loop("loads from flash", "ldr r3, [r1]", copies=32),
        _loop("loads from RAM", "ldr r3, [r0]", copies=32),
        _loop("unaligned loads", "ldr.w r3, [r0, #1]", copies=32),
        _loop("stores", "str r3, [r0]", copies=32),
        _loop("multiply-adds", "smlad r3, r0, r1, r3", copies=32),
        _loop("float multiply-adds", "vfma.f32 s0, s1, s2", copies=32),
    ]


def _loop(name: str, body: str, copies: int) -> Probe:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text(SOURCE.format(rounds=INSTRUCTIONS // copies, copies=copies, body=body), encoding="utf-8")
        code = build_cortex_m_image([source], C_SOURCES / "blob.ld", [])
    code += bytes(-len(code) % 16)
    layers, inputs, outputs = 1, 0, 0
    header = HEADER.pack(BLOB_MAGIC, CODE_OFFSET, CODE_OFFSET + len(code), DATA_BYTES, layers, inputs, outputs)
    return Probe(name, header.ljust(CODE_OFFSET, b"\0") + code + bytes(DATA_BYTES))
