"""Cycles of straight-line Cortex-M4 code, after the processor's technical reference manual (3.3, 7.2.3)."""

import re
from functools import lru_cache
from typing import NamedTuple

import capstone

REFILL_CYCLES = 2  # after a taken branch; the manual says 1 to 3
DIVIDE_CYCLES = 7  # 2 to 12, by the operands
REGISTER = re.compile(r"\b(?:[rsd]\d+|sb|sl|fp|ip|sp|lr|pc)\b")
MULTI_CYCLE = {
    ("vdiv", "vsqrt"): 14,
    ("sdiv", "udiv"): DIVIDE_CYCLES,
    ("vmla", "vmls", "vnmla", "vnmls", "vfma", "vfms", "vfnma", "vfnms", "ldrd", "strd"): 3,
    ("tbb", "tbh"): 2,
}
FLOAT_ARITHMETIC = ("vadd", "vsub", "vmul", "vnmul", "vdiv", "vsqrt", "vcvt", "vml", "vnml", "vfm", "vfnm")

_disassembler = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)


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
        return Instruction("other", 1 + sum(1 + name.startswith("d") for name in listed), "", frozenset())
    if cycles == 1 and plain.startswith("ldr"):
        return Instruction("load", 2 + first.startswith("d"), first, addressing)
    if cycles == 1 and plain.startswith("str"):
        return Instruction("store", max(1, len(addressing)) + first.startswith("d"), "", addressing)
    if mnemonic.startswith(FLOAT_ARITHMETIC):
        return Instruction("float", cycles, first, frozenset(registers[1:]))
    if mnemonic.startswith("vmov") and len({name[0] in "sd" and name[1].isdigit() for name in registers}) == 2:
        cycles = 2
    writes = not mnemonic.startswith(("cmp", "cmn", "tst", "teq", "strd"))
    return Instruction("other", cycles, first if writes else "", frozenset())


def block_cycles(code: bytes, flash_wait_cycles: int) -> int:
    """Without instruction fetches and the branch into the block, which depend on what ran before."""
    total, previous, previous_bytes = 0, Instruction("other", 0, "", frozenset()), 4
    for _, size_bytes, mnemonic, operands in _disassembler.disasm_lite(code, 0):
        current = _classify(mnemonic, operands)
        total += current.cycles
        depends = previous.result in current.sources
        if current.kind in ("load", "store"):
            overlaps = previous.kind == "load" and not depends and current.cycles > 1
            total += (depends and previous.kind != "load") - overlaps
            total += flash_wait_cycles * ("pc" in current.sources)
        elif current.kind == "float":
            total += depends and previous.kind == "float"
        elif mnemonic.startswith("it"):
            total -= previous_bytes == 2
        previous, previous_bytes = current, size_bytes
    return total
