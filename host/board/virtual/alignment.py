"""What unaligned loads and stores cost on a Cortex-M4, after its technical reference manual (3.3.2).

Watching every access would be far too slow. So a block's addresses are followed back to the registers and stack
words with which it is entered, and only those are read. One that cannot be followed counts as aligned.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from host.board.virtual.timing import REGISTER, Line

WORD_BYTES = 4
EXTRA_CYCLES = {1: (0, 0, 0, 0), 2: (0, 1, 0, 1), 4: (0, 2, 1, 2)}  # by size, then by address modulo 4
MAX_BASES = 4
CONDITION = "(?P<condition>eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
TRANSFER = re.compile(rf"(?P<verb>ldr|str)s?(?P<size>[bh])?{CONDITION}(\.w)?")
ARITHMETIC = re.compile(rf"(?P<verb>add|sub|mov|lsl)[sw]?{CONDITION}(\.w)?")
WRITE_NO_REGISTER = ("cmp", "cmn", "tst", "teq", "str", "stm", "push", "vstr", "vstm", "vpush", "cbz", "cbnz")
WRITE_TWO_REGISTERS = ("ldrd", "smull", "umull", "smlal", "umlal", "umaal")
MOVES_STACK = re.compile(r"^sp|\[sp.*\][!,]")
STACK_WORD = re.compile(r"\[sp(?:, #(?P<offset>\w+))?\]$")

Place = str | int  # a register's name, or a word's offset from the stack pointer
Bases = tuple[Place, ...]


class Sum(NamedTuple):
    """Modulo 4, a value is that of these places at the block's start, plus an offset."""

    bases: Bases
    offset: int


class _Registers:
    def __init__(self) -> None:
        self.values: dict[Place, Sum | None] = {"sp": Sum((), 0), "pc": None}
        self.stack_has_moved = False

    def value(self, place: Place) -> Sum | None:
        return self.values.get(place, Sum((place,), 0))

    def total(self, terms: list[str]) -> Sum | None:
        """Of operands such as `r1`, `#-6` and `lsl #2`. None if it is unknown."""
        bases: Bases = ()
        offset = 0
        if terms and terms[-1].startswith("lsl #"):
            factor = 2 ** int(terms[-1].removeprefix("lsl #"), 0)
            terms = terms[:-2] + terms[-2:-1] * (factor % WORD_BYTES)
        for term in terms:
            if term.startswith("#"):
                offset += int(term[1:], 0)
                continue
            value = self.value(term) if REGISTER.fullmatch(term) else None
            if value is None:
                return None
            bases += value.bases
            offset += value.offset
        return Sum(tuple(sorted(bases, key=str)), offset) if len(bases) <= MAX_BASES else None

    def forget(self, names: list[str]) -> None:
        self.values.update((name, None) for name in names if name != "sp")


def unaligned_cycles(block: list[Line]) -> dict[Bases, list[int]]:
    """The block's extra cycles, for each remainder of the sum of some places at its start."""
    registers = _Registers()
    costs: dict[Bases, list[int]] = defaultdict(lambda: [0] * WORD_BYTES)
    for _, mnemonic, operands in block:
        if mnemonic.startswith(("push", "pop", "vpush", "vpop")) or MOVES_STACK.search(operands):
            registers.stack_has_moved = True
        if (word := STACK_WORD.search(operands)) and not registers.stack_has_moved:
            _follow_stack_transfer(registers, mnemonic, operands, int(word["offset"] or "0", 0))
        elif transfer := TRANSFER.fullmatch(mnemonic):
            address = _follow_transfer(registers, transfer, operands)
            size_bytes = {"b": 1, "h": 2, None: 4}[transfer["size"]]
            if address and size_bytes > 1:
                for remainder in range(WORD_BYTES):
                    extra_cycles = EXTRA_CYCLES[size_bytes][(remainder + address.offset) % WORD_BYTES]
                    costs[address.bases][remainder] += extra_cycles
        elif arithmetic := ARITHMETIC.fullmatch(mnemonic):
            _follow_arithmetic(registers, arithmetic, operands)
        elif mnemonic.startswith(("ldm", "pop")):
            registers.forget(REGISTER.findall(operands.partition("{")[2]))
        elif not mnemonic.startswith((*WRITE_NO_REGISTER, "vldm")):
            written = 2 if mnemonic.startswith(WRITE_TWO_REGISTERS) else 1
            registers.forget(REGISTER.findall(operands)[:written])
    return costs


def _follow_stack_transfer(registers: _Registers, mnemonic: str, operands: str, offset: int) -> None:
    is_plain = mnemonic.removesuffix(".w") in ("ldr", "ldrd", "str", "strd")
    for position, name in enumerate(REGISTER.findall(operands.partition("[")[0])):
        word = offset + WORD_BYTES * position
        source, target = (word, name) if "ldr" in mnemonic else (name, word)
        registers.values[target] = registers.value(source) if is_plain else None


def _follow_transfer(registers: _Registers, instruction: re.Match[str], operands: str) -> Sum | None:
    target, _, addressing = operands.partition(", [")
    inside, _, after = addressing.partition("]")
    terms = inside.split(", ")
    address = registers.total(terms)
    if after and instruction["condition"]:
        registers.forget([terms[0]])
    elif after == "!":
        registers.values[terms[0]] = address
    elif after:
        registers.values[terms[0]] = registers.total([terms[0], after.removeprefix(", ")])
    if instruction["verb"] == "ldr":
        registers.forget([target])
    return address


def _follow_arithmetic(registers: _Registers, instruction: re.Match[str], operands: str) -> None:
    target, *terms = operands.split(", ")
    if instruction["verb"] != "mov" and len(terms) == 1:
        terms = [target, *terms]
    if instruction["verb"] == "lsl":
        terms[-1] = f"lsl {terms[-1]}"
    if instruction["verb"] == "sub":
        is_constant = terms[-1].startswith("#")
        terms[-1] = f"#{-int(terms[-1][1:], 0)}" if is_constant else "unknown"
    if instruction["condition"]:
        registers.forget([target])
    elif target != "sp":
        registers.values[target] = registers.total(terms)
