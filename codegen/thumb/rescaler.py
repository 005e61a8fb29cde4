"""From accumulators to int8 in two instructions, where all channels can share one shift.

The reference's rescaling is a staircase. A high product and a shift that is part of SSAT make another, whose slope is
rounded. It is used only if every step that the weights can reach is in the same place.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from codegen.kernels.scaling import OutputScaling
from codegen.thumb.assembly import Operation, Value, op
from codegen.thumb.requantise import MAX_SHIFT, ChannelValues, channel_parameters, clamp_to_int8, requantise

NUDGES = [(0, addend) for addend in sorted(range(-16, 17), key=abs)]
NUDGES += [(slope, addend) for addend in (0, 1, -1, 2, -2) for slope in (1, -1, 2)]
MAX_OFFSET = 256  # how far a fit may move a bias
UNBOUNDED = 2**40


@dataclass(frozen=True)
class Rescaler:
    """Takes accumulators that hold a sum times 2**scale_bits, plus the first word of its channel's row in `table`."""

    scaling: OutputScaling
    table: np.ndarray
    scale_bits: int
    shared_shift: int | None = None
    sign_bits: int = 0  # if any: a negative sum clears so many low bits of its addend, to round away from zero

    @classmethod
    def of(
        cls,
        scaling: OutputScaling,
        bias: np.ndarray,
        bounds: Sequence[np.ndarray],
        allowed_bits: Sequence[int],
    ) -> Rescaler:
        """The sums lie within `bounds`. `scale_bits` is one of `allowed_bits` if a shift is shared, and else 1."""
        shared = _with_shared_shift(scaling, bias, bias + np.array(bounds), allowed_bits)
        return shared or cls(scaling, channel_parameters(scaling, bias, *bounds), 1)

    @property
    def needs_register(self) -> bool:
        """Beside the accumulators and the row."""
        return self.shared_shift is not None and self.scaling.low < self.scaling.zero_point

    @property
    def words(self) -> int:
        return self.table.shape[1]

    def operations(self, accumulators: Sequence[Value | str], row: Sequence[Value | str]) -> list[Operation]:
        """`row` stands for the words of the channel's row after the first."""
        if self.shared_shift is None:
            return requantise(accumulators, ChannelValues(*row), self.scaling)
        low, high = self.scaling.low, self.scaling.high
        if low == self.scaling.zero_point > -128:  # a ReLU is one instruction on the sum, and three on the result
            text = "bic {0}, {0}, {0}, asr #31; smmla {0}, {0}, {1}, {2}; " + clamp_to_int8(
                -128, high, self.shared_shift
            )
            return [op(text, total, *row) for total in accumulators]
        clamp = clamp_to_int8(low, high, self.shared_shift)
        addend = Value(key=("addend", accumulators[0]))
        if self.sign_bits:
            text = f"bic {{1}}, {{3}}, {{0}}, lsr #{32 - self.sign_bits}; smmla {{0}}, {{0}}, {{2}}, {{1}}; {clamp}"
            return [op(text, total, addend, *row) for total in accumulators]
        if len(row) == 2:
            return [op(f"smmla {{0}}, {{0}}, {{1}}, {{2}}; {clamp}", total, *row) for total in accumulators]
        text = f"and {{1}}, {{4}}, {{0}}, asr #31; sub {{1}}, {{3}}, {{1}}; smmla {{0}}, {{0}}, {{2}}, {{1}}; {clamp}"
        return [op(text, total, addend, *row) for total in accumulators]


def _with_shared_shift(
    scaling: OutputScaling, bias: np.ndarray, ends: np.ndarray, allowed_bits: Sequence[int]
) -> Rescaler | None:
    """`ends` has each channel's least and greatest biased sum."""
    if scaling.shifts.max() > 0 or np.abs(ends).max() >= 2**31:
        return None
    bottom, top = scaling.apply_to_all(ends)
    varies = bottom != top
    shifts, multipliers, ends = -scaling.shifts[varies], scaling.multipliers[varies], ends[:, varies]
    if not varies.any() or shifts.min() < 1 or shifts.max() > MAX_SHIFT:
        return None
    bits = max((bits for bits in allowed_bits if np.abs(ends).max() + MAX_OFFSET < 2 ** (31 - bits)), default=None)
    if bits is None:
        return None
    shift = min(MAX_SHIFT, int(shifts.min()) + bits - 1)
    rounds_negatives = scaling.low < scaling.zero_point
    sign_bits = _sign_bits(scaling, shifts, ends, bits, shift) if rounds_negatives else 0
    rows = _fit(scaling, multipliers, shifts, ends, bits, shift, sign_bits)
    if rows is None and sign_bits:
        sign_bits, rows = 0, _fit(scaling, multipliers, shifts, ends, bits, shift, 0)
    if rows is None:
        return None
    table = np.zeros((len(bias), 4), np.int64)
    table[:, 2] = bottom << shift
    table[varies] = rows
    table[varies, 0] += bias[varies] << bits
    words = 4 if rounds_negatives and not sign_bits else 3
    return Rescaler(scaling, table[:, :words].astype(np.int32), bits, shift, sign_bits)


def _sign_bits(scaling: OutputScaling, shifts: np.ndarray, ends: np.ndarray, bits: int, shift: int) -> int:
    """How many top bits of an accumulator can stand for its sign, or 0.

    Below zero, an addend must lose one bit, which is lower for a channel with a greater shift. The accumulator's bit
    that meets it must equal the sign, except where the result is saturated anyway.
    """
    if shifts.min() < 2 or shifts.max() > shift:
        return 0
    levels = max(scaling.high - scaling.zero_point, scaling.zero_point - scaling.low) + 2
    largest = (
        np.minimum(np.abs(ends).max(axis=0), levels << (shifts + 1)) + MAX_OFFSET
    )  # a multiplier is at least a half
    return shift - int(shifts.min()) + 1 if (largest << bits < 2**31 >> (shifts - shifts.min())).all() else 0


def _fit(
    scaling: OutputScaling,
    multipliers: np.ndarray,
    shifts: np.ndarray,
    ends: np.ndarray,
    bits: int,
    shift: int,
    sign_bits: int,
) -> np.ndarray | None:
    """For each channel: what is added to its bias, its slope, its addend, and how much less that is below zero."""
    levels = np.arange(scaling.low + 1, scaling.high + 1)[:, None] - scaling.zero_point
    is_negative = levels <= 0
    high_products = (levels << shifts) - (1 << (shifts - 1)) + is_negative
    steps = _divide_up((high_products << 31) - 2**30, multipliers)  # the least sum that gives each level
    # The sums next to each step, where there are any within reach.
    above = np.where(steps <= ends[1], np.maximum(steps, ends[0]) << bits, UNBOUNDED << bits)
    below = np.where(steps > ends[0], np.minimum(steps - 1, ends[1]) << bits, -UNBOUNDED << bits)
    slopes, units = multipliers >> (shifts + bits - 1 - shift), (1 << shift) >> shifts
    rows, pending = np.zeros((len(shifts), 4), np.int64), np.arange(len(shifts))
    for slope_nudge, addend_nudge in NUDGES:
        slope, unit = (slopes[pending] + slope_nudge).clip(1, 2**31 - 1), units[pending]
        addend = (1 << (shift - 1)) + (unit if sign_bits else unit // 2) + (addend_nudge << sign_bits)
        ours = _divide_up(((levels << shift) - addend + unit * is_negative) << 32, slope)
        least, most = (ours - above[:, pending]).max(axis=0), (ours - below[:, pending] - 1).min(axis=0)
        offset = np.clip(0, least, most)
        is_on_its_side = ((ours <= 0) == is_negative).all(axis=0)
        fits = (least <= most) & (np.abs(offset) <= MAX_OFFSET << bits) & is_on_its_side
        rows[pending] = np.column_stack([offset, slope, addend + (scaling.zero_point << shift), unit])
        pending = pending[~fits]
        if not len(pending):
            return rows
    return None


def _divide_up(dividend: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    return -(-dividend // divisor)
