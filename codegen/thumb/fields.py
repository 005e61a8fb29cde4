"""64-bit accumulators that hold three sums, a *field* apart. SMLAL adds to them all:

    (x0 + x1 * F) * (w0 + w1 * F) = x0 * w0 + (x0 * w1 + x1 * w0) * F + x1 * w1 * F * F.

The weights prove how long no field can overflow, and then the accumulators are drained into plain sums. A *unit* is
one step along the depth of those sums.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.thumb.assembly import MAX_OFFSET_BYTES, Operation, OutOfReachError, Routine

INPUTS, WEIGHTS, COUNTER = "r0", "r1", "r2"
FIELD_BITS = (21, 22)
LARGEST_INPUT = 128


class Fields:
    def __init__(self, middle_weights: np.ndarray, top_weights: np.ndarray) -> None:
        """Those that meet in each field, as accumulators by units by taps. The bottom field has no more."""
        sizes = np.array([np.abs(weights, dtype=np.int64).sum(axis=2) for weights in (middle_weights, top_weights)])
        self.units = sizes.shape[2]
        self._running_bounds = np.pad(LARGEST_INPUT * sizes.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        self.bits = min(FIELD_BITS, key=lambda bits: max(1.0, self._load([0, self.units], bits)))
        self.least_runs = math.ceil(self._load([0, self.units], self.bits))

    @property
    def need_draining(self) -> bool:
        return self.least_runs > 1

    @property
    def top_shift(self) -> int:
        """From a high word to the top field."""
        return 2 * self.bits - 32

    def hold(self, run_units: int) -> bool:
        """Whether it is enough to drain after runs of that length. The first run is the short one."""
        return self._load([0, *range(self.units, 0, -run_units)[::-1]], self.bits) <= 1

    def middle(self, target: str, low: str, high: str) -> str:
        """Leaves other bits above the field. The bit that leaves last says if the bottom field has borrowed."""
        return f"lsrs {target}, {low}, #{self.bits}; adc {target}, {target}, {high}, lsl #{32 - self.bits}"

    def cleaned(self, register: str) -> str:
        return f"sbfx {register}, {register}, #0, #{self.bits}"

    def _load(self, edges: list[int], bits: int) -> float:
        """The greatest share of its range that a field can need between `edges`, which count units."""
        middle, top = np.diff(self._running_bounds[:, :, edges]).max(axis=(1, 2))
        return max((middle + 1) / 2 ** (bits - 1), (top + 2) / 2 ** (63 - 2 * bits))


@dataclass(frozen=True)
class Accumulation:
    """The multiplications of one tile, for all units."""

    fields: Fields
    accumulators: Sequence[str]
    temporaries: Sequence[str]
    unit_bytes: tuple[int, int]  # of inputs and of weights
    most_round_units: int
    products: Callable[[range, bool], list[Operation]]  # of some units, and whether they start the sums
    drain: Callable[[], None]

    @property
    def passed_units(self) -> int:
        """How far it moves both pointers."""
        return 0 if self._shape[0] == self.fields.units else self.fields.units

    @cached_property
    def _shape(self) -> tuple[int, int]:
        """The units in a round, and the rounds between two drains."""
        fields = self.fields
        most = max(1, min(self.most_round_units, (MAX_OFFSET_BYTES + 1) // max(self.unit_bytes)))
        for runs in range(fields.least_runs, 4 * fields.least_runs):
            run_units = -(-fields.units // runs)
            rounds = -(-run_units // most)
            round_units = -(-run_units // rounds)
            if fields.hold(rounds * round_units):
                return round_units, rounds
        raise OutOfReachError

    def emit(self, routine: Routine) -> None:
        if self.passed_units:
            self._loop(routine, *self._shape)
        else:
            routine.schedule(self.products(range(self.fields.units), True), self.temporaries)

    def _loop(self, routine: Routine, round_units: int, run_rounds: int) -> None:
        """Where the units do not divide, the first round is entered part of the way through."""
        units, drains = self.fields.units, self.fields.need_draining
        rounds, skipped = -(-units // round_units), -units % round_units
        rounds_left, runs_left = routine.slot(), routine.slot() if drains else ""
        top, entry, drained = routine.label(), routine.label(), routine.label()
        clear = [f"mov {register}, #0" for register in self.accumulators]
        if drains:
            routine.set(COUNTER, -(-rounds // run_rounds))
            routine.emit(f"str {COUNTER}, {runs_left}")
        self._move(routine, -skipped)
        routine.set(COUNTER, (rounds - 1) % run_rounds + 1)
        routine.emit(*clear, *([f"str {COUNTER}, {rounds_left}", f"b {entry}f"] if skipped else []))
        routine.emit(f"{top}:", f"str {COUNTER}, {rounds_left}")
        routine.schedule(self.products(range(skipped), False), self.temporaries)
        routine.emit(f"{entry}:")
        routine.schedule(self.products(range(skipped, round_units), False), self.temporaries)
        self._move(routine, round_units)
        routine.emit(f"ldr {COUNTER}, {rounds_left}", f"subs {COUNTER}, #1", f"bne {top}b")
        if drains:
            self.drain()
            routine.emit(f"ldr {COUNTER}, {runs_left}", f"subs {COUNTER}, #1", f"beq {drained}f")
            routine.emit(f"str {COUNTER}, {runs_left}", *clear)
            routine.set(COUNTER, run_rounds)
            routine.emit(f"b {top}b", f"{drained}:")

    def _move(self, routine: Routine, units: int) -> None:
        for pointer, size_bytes in zip((INPUTS, WEIGHTS), self.unit_bytes, strict=True):
            routine.advance(pointer, units * size_bytes)
