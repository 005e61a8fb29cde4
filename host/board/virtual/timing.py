"""Cycles of straight-line Cortex-M4 code, after the processor's technical reference manual (3.3, 7.2.3)."""

import re
from functools import lru_cache
from typing import NamedTuple

import capstone

DIVIDE_CYCLES = 7  # 2 to 12, by the operands
REGISTER = re.compile(r"\b(?:[rsd]\d+|sb|sl|fp|ip|sp|lr|pc)\b")
FLOAT_REGISTER = re.compile(r"[sd]\d+")
MULTI_CYCLE = {
    ("vdiv", "vsqrt"): 14,
    ("sdiv", "udiv"): DIVIDE_CYCLES,
    ("vmla", "vmls", "vnmla", "vnmls", "vfma", "vfms", "vfnma", "vfnms", "ldrd", "strd"): 3,
    ("tbb", "tbh"): 2,
}
FLOAT_ARITHMETIC = ("vadd", "vsub", "vmul", "vnmul", "vdiv", "vsqrt", "vcvt", "vml", "vnml", "vfm", "vfnm")

_disassembler = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)


class Line(NamedTuple):
    size_bytes: int
    mnemonic: str
    operands: str


class Instruction(NamedTuple):
    kind: str  # load, store, float or other
    cycles: int
    result: str  # the register it writes, if that can stall its successor
    sources: frozenset[str]  # for a load or store, those of the address


@lru_cache(maxsize=1 << 16)
def _classify(mnemonic: str, operands: str) -> Instruction:
    registers = REGISTER.findall(operands)
    first = registers[0] if registers else ""
    addressing = frozenset(REGISTER.findall(operands.partition("[")[2]))
    cycles = next((n for prefixes, n in MULTI_CYCLE.items() if mnemonic.startswith(prefixes)), 1)
    plain = mnemonic.removeprefix("v")
    if "{" in operands:
        listed = REGISTER.findall(operands.partition("{")[2])
        return Instruction("other", 1 + sum(map(_words, listed)), "", frozenset())
    if cycles == 1 and plain.startswith("ldr"):
        return Instruction("load", 1 + _words(first), first, addressing)
    if cycles == 1 and plain.startswith("str"):
        index_cycles = 1 if len(addressing) == 2 else 0
        return Instruction("store", index_cycles + _words(first), "", addressing)
    if mnemonic.startswith(FLOAT_ARITHMETIC):
        return Instruction("float", cycles, first, frozenset(registers[1:]))
    float_registers = [name for name in registers if FLOAT_REGISTER.fullmatch(name)]
    if mnemonic.startswith("vmov") and 0 < len(float_registers) < len(registers):
        cycles = 2  # between the core and the FPU
    writes = not mnemonic.startswith(("cmp", "cmn", "tst", "teq", "strd"))
    return Instruction("other", cycles, first if writes else "", frozenset())


def _words(register: str) -> int:
    return 2 if register.startswith("d") else 1


def disassemble(code: bytes) -> list[Line]:
    return [Line(size, mnemonic, operands) for _, size, mnemonic, operands in _disassembler.disasm_lite(code, 0)]


def block_cycles(block: list[Line], flash_wait_cycles: float) -> float:
    """Without instruction fetches, alignment and the branch into the block, which depend on what ran before."""
    total = 0.0
    previous, previous_bytes = Instruction("other", 0, "", frozenset()), 4
    for size_bytes, mnemonic, operands in block:
        current = _classify(mnemonic, operands)
        total += current.cycles
        depends = previous.result in current.sources
        if current.kind in ("load", "store"):
            if previous.kind == "load" and not depends and current.cycles > 1:
                total -= 1  # they overlap
            if previous.kind != "load" and depends:
                total += 1  # the address was only just computed
            if "pc" in current.sources:
                total += flash_wait_cycles
        elif current.kind == "float" and previous.kind == "float" and depends:
            total += 1
        elif mnemonic.startswith("it") and previous_bytes == 2:
            total -= 1  # it is folded onto its predecessor
        previous, previous_bytes = current, size_bytes
    return total
