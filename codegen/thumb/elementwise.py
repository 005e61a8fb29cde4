"""Element-wise loops that compilers make too little of."""

from collections.abc import Callable
from dataclasses import dataclass

from codegen.thumb.assembly import REGISTERS, Operation, Routine, Value, address, op
from codegen.thumb.requantise import clamp_to_int8

ROUND_ELEMENTS = 12


@dataclass(frozen=True)
class Line:
    """clamp((a * slopes[0] + b * slopes[1] + offset) >> bits), for int8 inputs and outputs."""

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
        routine = Routine("add", ["const int8_t *a", "const int8_t *b", "int8_t *output"])
        for register, value in zip(("r11", "r12", "lr"), (*self.slopes, self.offset), strict=True):
            routine.set(register, value)
        text = "mla {0}, {0}, r11, lr; mla {0}, {1}, r12, {0}; " + clamp_to_int8(self.low, self.high, self.bits)

        def element(index: int) -> Operation:
            a, b = (Value(address(base, index), "ldrsb") for base in ("r0", "r1"))
            return op(f"{text}; strb {{0}}, {address('r2', index)}", a, b)

        _each_element(routine, count, element, {"r0": 1, "r1": 1, "r2": 1})
        return routine


def _each_element(routine: Routine, count: int, element: Callable[[int], Operation], pitches: dict[str, int]) -> None:
    """`pitches` has the bytes of an element, for each register that points at some."""
    size = min(range(ROUND_ELEMENTS - 4, ROUND_ELEMENTS + 5), key=lambda n: (count % n, abs(n - ROUND_ELEMENTS)))
    rounds, rest = divmod(count, size)
    temporaries = REGISTERS[3:10]
    if rounds:
        with routine.repeat(rounds, "r10"):
            routine.schedule([element(index) for index in range(size)], temporaries)
            for register, pitch in pitches.items():
                routine.advance(register, size * pitch)
    routine.schedule([element(index) for index in range(rest)], temporaries)
