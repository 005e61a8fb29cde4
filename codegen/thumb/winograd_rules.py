"""Winograd's transforms along one axis, for three taps, as short programs.

A program's inputs are x0, x1 and so on, and its other variables are single letters. `-> n` marks result n. The lines
are in the order that needs the fewest registers.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from codegen.thumb.assembly import Operation, Value, op

TAPS = 3
VARIABLE = re.compile(r"\b(x\d|[a-z])\b")

Fetch = Callable[[int], tuple[list[Operation], Value]]  # an input by its index, and what makes it


@dataclass(frozen=True)
class Rule:
    """Result n of the `outputs` program is an output times `odd_factor << raised_bits[n]`."""

    inputs: str  # a constant that is added to its last two inputs reaches every result once
    filters: str  # on two 16-bit halves; it leaves its inputs as they are
    outputs: str
    odd_factor: int
    raised_bits: tuple[int, ...]

    @property
    def output_count(self) -> int:
        return len(self.raised_bits)

    @property
    def positions(self) -> int:
        return self.output_count + TAPS - 1


# The filter and the inputs are taken as polynomials, and multiplied at 0, 1, -1 and infinity.
TWO_OUTPUTS = Rule(
    inputs="""
        sub x0, x2, x0 -> 0
        sub x3, x3, x1 -> 3
        add x2, x2, x1 -> 1
        sub x2, x2, x1, lsl #1 -> 2""",
    filters="""
        x0 -> 0
        x2 -> 3
        sadd16 s, x0, x2
        sadd16 t, s, x1 -> 1
        ssub16 s, s, x1 -> 2""",
    outputs="""
        add x1, x1, x2
        sub x2, x1, x2, lsl #1
        sub x0, x1, x0, lsl #1 -> 0
        add x2, x2, x3, lsl #1 -> 1""",
    odd_factor=1,
    raised_bits=(1, 1),
)

# And also at 2 and -2.
FOUR_OUTPUTS = Rule(
    inputs="""
        sub a, x4, x2, lsl #2
        sub x4, x4, x2
        sub x0, x0, x2
        add x0, x4, x0, lsl #2 -> 0
        sub b, x3, x1, lsl #2
        sub x1, x3, x1
        add a, a, b -> 1
        sub a, a, b, lsl #1 -> 2
        add x4, x4, x1, lsl #1 -> 3
        sub x4, x4, x1, lsl #2 -> 4
        sub x5, x5, x3
        sub x5, x5, x1, lsl #2 -> 5""",
    filters="""
        x0 -> 0
        x2 -> 5
        sadd16 s, x0, x2
        sadd16 t, x2, x2
        sadd16 t, t, t
        sadd16 t, t, x0
        sadd16 s, s, x1 -> 1
        sadd16 d, x1, x1
        ssub16 s, s, d -> 2
        sadd16 s, t, d -> 3
        ssub16 t, t, d -> 4""",
    outputs="""
        add x1, x1, x2
        sub x2, x1, x2, lsl #1
        add x3, x3, x4
        sub x4, x3, x4, lsl #1
        add x0, x0, x0, lsl #1
        add x0, x3, x0, lsl #1
        sub x0, x0, x1, lsl #2 -> 0
        sub x3, x3, x1 -> 2
        add x5, x5, x5, lsl #1
        add x5, x5, x4
        rsb x5, x2, x5, lsl #1 -> 3
        sub x4, x4, x2, lsl #1 -> 1""",
    odd_factor=3,
    raised_bits=(3, 2, 1, 1),
)

RULES = (TWO_OUTPUTS, FOUR_OUTPUTS)


def results(program: str, fetch: Fetch) -> Iterator[tuple[list[Operation], int, Value]]:
    """For each result: the operations since the one before, its index, and where it is until the next are run."""
    variables: dict[str, Value] = {}
    operations: list[Operation] = []
    for line in program.strip().splitlines():
        text, _, index = line.strip().partition(" -> ")
        names = list(dict.fromkeys(VARIABLE.findall(text)))
        for name in names:
            if name not in variables:
                making, variables[name] = fetch(int(name[1])) if name[1:] else ([], Value(key=object()))
                operations += making
        if text not in names:
            for place, name in enumerate(names):
                text = re.sub(rf"\b{name}\b", f"{{{place}}}", text)
            operations.append(op(text, *(variables[name] for name in names)))
        if index:
            yield operations, int(index), variables[names[0]]
            operations = []


def among(values: Sequence[Value]) -> Fetch:
    """For inputs that need no making."""
    return lambda index: ([], values[index])
