"""Element-wise int8 loops that compilers make too little of. Each routine does one run of adjacent elements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from codegen.thumb.assembly import REGISTERS, Operation, Routine, Value, address, op
from codegen.thumb.requantise import MAX_SHIFT, clamp_to_int8

PARAMETERS = ("const int8_t *a", "const int8_t *b", "int8_t *output")
A, B, OUTPUT, COUNTER = "r0", "r1", "r2", "r3"
ROUND_SIZES = (16, 12, 24, 8)
LOOK_UP_BATCH = 8


@dataclass(frozen=True)
class Line:
    """clamp((a * slopes[0] + b * slopes[1] + offset) >> bits)"""

    slopes: tuple[int, int]
    offset: int
    bits: int
    low: int
    high: int

    @property
    def expression(self) -> str:
        total = f"a * {self.slopes[0]} + b * {self.slopes[1]} + {self.offset}"
        return f"clamp(({total}) >> {self.bits}, {self.low}, {self.high})"

    def routine(self, count: int) -> Routine:
        routine = Routine("add", PARAMETERS)
        _set_last_registers(routine, [*self.slopes, self.offset])
        text = "mla {0}, {0}, r11, lr; mla {0}, {1}, r12, {0}; " + clamp_to_int8(self.low, self.high, self.bits)

        def elements(size: int) -> None:
            pairs = [[Value(address(base, index), "ldrsb") for base in (A, B)] for index in range(size)]
            operations = [op(f"{text}; strb {{0}}, {address(OUTPUT, i)}", *pair) for i, pair in enumerate(pairs)]
            routine.schedule(operations, REGISTERS[4:10])

        _in_rounds(routine, count, elements, (A, B, OUTPUT))
        return routine


@dataclass(frozen=True)
class ScaledProduct:
    """The product of two values less their zero points, rescaled as the reference does."""

    expression: str  # the same in C
    zero_points: tuple[int, int, int]  # of both inputs, and of the output
    multiplier: int
    shift: int  # to the right
    low: int
    high: int

    @property
    def is_in_reach(self) -> bool:
        return 1 <= self.shift <= MAX_SHIFT and self.multiplier >= 2**30

    def routine(self, count: int) -> Routine:
        routine = Routine("product", PARAMETERS)
        offsets = [(-zero_point & 0xFFFF) * 0x10001 for zero_point in self.zero_points[:2]]
        addend = (2 * self.zero_points[2] + 1) << (self.shift - 1)
        _set_last_registers(routine, [*offsets, 2 * self.multiplier - 2**32, addend])
        finish = "smmlar {0}, {0}, r12, {0}; "
        if self.low < self.zero_points[2]:
            finish += "add {0}, {0}, {0}, asr #31; "
        finish += "add {0}, lr; " + clamp_to_int8(self.low, self.high, self.shift)

        def elements(size: int) -> None:
            operations: list[Operation] = []
            for first in range(0, size, 4):
                odd = [Value(address(base, first)) for base in (A, B)]
                even = [Value(key=word) for word in odd]
                for low, word, offset in zip(even, odd, ("r10", "r11"), strict=True):
                    operations.append(op("sxtab16 {0}, {2}, {1}; sxtab16 {1}, {2}, {1}, ror #8", low, word, offset))
                for index in range(first, min(first + 4, size)):
                    text = f"smul{'bb' if index % 4 < 2 else 'tt'} {{0}}, {{1}}, {{2}}; {finish}"
                    factors = odd if index % 2 else even
                    operations.append(op(f"{text}; strb {{0}}, {address(OUTPUT, index)}", "r9", *factors))
            routine.schedule(operations, REGISTERS[4:9], result_registers=2)

        _in_rounds(routine, count, elements, (A, B, OUTPUT))
        return routine


def look_up(count: int) -> Routine:
    """The table is indexed by each element's byte, taken as unsigned."""
    routine = Routine("look_up", ["const void *input", "const void *table", "void *output"])

    def elements(size: int) -> None:
        for first in range(0, size, LOOK_UP_BATCH):
            batch = list(zip(range(first, size), REGISTERS[4 : 4 + LOOK_UP_BATCH], strict=False))
            routine.emit(*(f"ldrb {register}, {address(A, index)}" for index, register in batch))
            routine.emit(*(f"ldrb {register}, [{B}, {register}]" for _, register in batch))
            routine.emit(*(f"strb {register}, {address(OUTPUT, index)}" for index, register in batch))

    _in_rounds(routine, count, elements, (A, OUTPUT))
    return routine


def _set_last_registers(routine: Routine, values: Sequence[int]) -> None:
    for register, value in zip(REGISTERS[-len(values) :], values, strict=True):
        routine.set(register, value)


def _in_rounds(routine: Routine, count: int, elements: Callable[[int], None], pointers: Sequence[str]) -> None:
    size = min(ROUND_SIZES, key=lambda size: count % size)
    rounds, rest = divmod(count, size)
    if rounds:
        with routine.repeat(rounds, COUNTER):
            elements(size)
            for register in pointers:
                routine.advance(register, size)
    elements(rest)
