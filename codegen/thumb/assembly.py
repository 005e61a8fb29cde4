"""Builds a routine from straight-line operations, with loads gathered into runs.

On the Cortex-M4 a load takes two cycles, but one when it follows another load. So whenever an operand is
missing, every free register is filled with the operands that are needed next.
"""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from codegen.rendering import render

REGISTERS = (*(f"r{number}" for number in range(13)), "lr")
MAX_OFFSET_BYTES = 4095
BRANCH_CYCLES, FLASH_WAIT_CYCLES = 3, 2


class OutOfReachError(Exception):
    """A shape needs more registers or longer offsets than Thumb-2 has."""


def address(base: str, offset_bytes: int) -> str:
    if not 0 <= offset_bytes <= MAX_OFFSET_BYTES:
        raise OutOfReachError
    return f"[{base}, #{offset_bytes}]"


def advancing(register: str, distance_bytes: int) -> Iterator[str]:
    """The instructions that move a pointer."""
    mnemonic, rest = ("add" if distance_bytes > 0 else "sub"), abs(distance_bytes)
    while rest:
        dropped_bits = 0 if rest <= MAX_OFFSET_BYTES else rest.bit_length() - 8
        part = rest >> dropped_bits << dropped_bits
        yield f"{mnemonic} {register}, {register}, #{part}"
        rest -= part


@dataclass(frozen=True)
class Value:
    """An operand that lives in a temporary register from its first use to its last."""

    source: str = ""  # an address to load it from; without one, its first operation writes it
    load: str = "ldr"
    key: object = None  # tells apart values of one source


@dataclass(frozen=True)
class Operation:
    text: str  # with {0}, {1}, ... for the operands
    operands: tuple[Value | str, ...]


def op(text: str, *operands: Value | str) -> Operation:
    return Operation(text, operands)


@dataclass
class Routine:
    """A function of up to four arguments, in r0 to r3, that may use every register."""

    purpose: str
    parameters: Sequence[str]
    flash_pointer: str = ""  # the register through which it reads constants
    lines: list[str] = field(default_factory=list)
    cycles: float = 0  # an estimate for one call, if its loops are all counted
    frame_words: int = 0
    _labels: int = 0
    _rounds: int = 1

    def emit(self, *lines: str) -> None:
        for line in lines:
            self.cycles += self._rounds * self._line_cycles(line)
            self.lines.append(line)

    def _line_cycles(self, line: str) -> int:
        if line.startswith(("ldr", "vldr")):
            starts_run = not (self.lines and self.lines[-1].startswith(("ldr", "vldr")))
            return 1 + starts_run + FLASH_WAIT_CYCLES * (f"[{self.flash_pointer}," in line)
        return BRANCH_CYCLES if line.startswith("bne") else not line.endswith(":")

    @contextmanager
    def counted(self, rounds: int) -> Iterator[None]:
        """Tells the estimate that the body runs so many times."""
        outer, self._rounds = self._rounds, self._rounds * rounds
        yield
        self._rounds = outer

    def slot(self) -> str:
        """The address of a new word on the stack."""
        self.frame_words += 1
        return address("sp", 4 * (self.frame_words - 1))

    def label(self) -> int:
        self._labels += 1
        return self._labels

    def set(self, register: str, value: int) -> None:
        self.emit(f"movw {register}, #{value & 0xFFFF}")
        if value >> 16:
            self.emit(f"movt {register}, #{value >> 16 & 0xFFFF}")

    def advance(self, register: str, distance_bytes: int) -> None:
        self.emit(*advancing(register, distance_bytes))

    @contextmanager
    def repeat(self, count: int, counter: str, *, on_stack: bool = False) -> Iterator[None]:
        """Loops over the body. With `on_stack`, the body may use the `counter` register too."""
        if count == 1:
            yield
            return
        label, slot = self.label(), self.slot() if on_stack else ""
        self.set(counter, count)
        with self.counted(count):
            self.emit(f"{label}:", *([f"str {counter}, {slot}"] if on_stack else []))
            yield
            self.emit(*([f"ldr {counter}, {slot}"] if on_stack else []), f"subs {counter}, #1", f"bne {label}b")

    def schedule(
        self, operations: Sequence[Operation], temporaries: Sequence[str], *, result_registers: int = 0
    ) -> None:
        """With `result_registers`, a run of loads leaves that many for the results to come, and not one for each."""
        needs = [[v for v in dict.fromkeys(step.operands) if isinstance(v, Value)] for step in operations]
        uses: dict[Value, deque[int]] = defaultdict(deque)
        for index, values in enumerate(needs):
            for value in values:
                uses[value].append(index)
        free = list(temporaries)
        held: dict[Value, str] = {}
        modified: set[Value | str] = set()
        for index, (operation, values) in enumerate(zip(operations, needs, strict=True)):
            wanted = [value for value in values if value not in held]
            while len(free) < len(wanted):
                reloadable = [v for v in held if v.source and v not in modified and v not in values]
                if not reloadable:
                    raise OutOfReachError
                free.append(held.pop(max(reloadable, key=lambda value: uses[value][0])))
            if any(value.source for value in wanted):
                upcoming = (v for later in range(index + 1, len(needs)) for v in needs[later])
                room = len(free) - max(0, result_registers - sum(not value.source for value in wanted))
                while len(wanted) < room and (ahead := next(upcoming, None)):
                    if ahead not in held and ahead not in wanted and (ahead.source or not result_registers):
                        wanted.append(ahead)
            for value in wanted:
                held[value] = free.pop(0)
                if value.source:
                    self.emit(f"{value.load} {held[value]}, {value.source}")
            names = [held[operand] if isinstance(operand, Value) else operand for operand in operation.operands]
            self.emit(*operation.text.format(*names).split("; "))
            written = re.findall(r"(?:^|; )(?!str)\S+ \{(\d)\}", operation.text)
            modified.update(operation.operands[int(position)] for position in written)
            for value in values:
                uses[value].popleft()
                if not uses[value]:
                    free.append(held.pop(value))

    @property
    def name(self) -> str:
        """Equal routines get equal names, so that layers share them."""
        return f"{self.purpose}_{hashlib.sha256(repr(self.lines).encode()).hexdigest()[:8]}"

    @property
    def definition(self) -> str:
        words = set(" ".join(self.lines).translate(str.maketrans(",[]", "   ")).split())
        saved = [register for register in REGISTERS[4:12] if register in words]
        return render(
            "routine.c.j2",
            routine=self,
            saved=saved,
            saves_floats=any(f"s{number}" in words for number in range(16, 32)),
        )
