"""From accumulators to int8 in four instructions, rounding exactly as the reference does.

With twice the accumulator in a register, SMMULR is the reference's rounding high product. Its second
rounding, half away from zero, differs from half up only below zero, which a ReLU discards.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from codegen.fixed_point import INT32_MAX
from codegen.kernels.scaling import OutputScaling
from codegen.thumb.assembly import Operation, OutOfReachError, Value, op

MAX_SHIFT = 22  # leaves room for the zero point above the fraction
PARAMETER_WORDS = 4  # doubled bias, multiplier, addend, shift


def channel_parameters(scaling: OutputScaling, bias: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """A row for each channel, whose sum of products lies between `least` and `most`."""
    rows: list[tuple[int, ...]] = []
    for channel, (offset, low, high) in enumerate(zip(bias.tolist(), least.tolist(), most.tolist(), strict=True)):
        multiplier, shift = int(scaling.multipliers[channel]), -int(scaling.shifts[channel])
        extreme = max(abs(offset + low), abs(offset + high))
        if 1 <= shift <= MAX_SHIFT and extreme < 2**30:
            rows.append((2 * offset, multiplier, (2 * scaling.zero_point + 1) << (shift - 1), shift))
        elif shift >= 0 and extreme <= INT32_MAX:
            rows.append(_nearly_dead_channel(scaling, channel, offset, low, high))
        else:
            raise OutOfReachError
    return np.array(rows, np.int64).astype(np.int32)


def _nearly_dead_channel(scaling: OutputScaling, channel: int, bias: int, low: int, high: int) -> tuple[int, ...]:
    """Training leaves channels with a tiny scale and a huge bias. They are constant or a single step."""
    bottom, top = scaling.apply(channel, bias + low), scaling.apply(channel, bias + high)
    if bottom == top:
        return 0, 0, bottom, 0
    if top - bottom > 1 or high - low >= 2**MAX_SHIFT - 1:
        raise OutOfReachError
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if scaling.apply(channel, bias + middle) == bottom else (low, middle)
    return -2 * high, INT32_MAX, top << MAX_SHIFT, MAX_SHIFT


@dataclass(frozen=True)
class ChannelValues:
    multiplier: Value | str
    addend: Value | str
    shift: Value | str


def requantise(accumulators: Sequence[Value | str], channel: ChannelValues, scaling: OutputScaling) -> list[Operation]:
    """Each accumulator holds twice its biased sum, and ends up holding the int8 result."""
    if scaling.low >= scaling.zero_point:
        steps = [op("smmlar {0}, {0}, {1}, {2}", a, channel.multiplier, channel.addend) for a in accumulators]
    else:
        steps = [op("smmulr {0}, {0}, {1}; add {0}, {0}, {0}, asr #31", a, channel.multiplier) for a in accumulators]
        steps += [op("add {0}, {1}", a, channel.addend) for a in accumulators]
    steps += [op("asrs {0}, {0}, {1}", a, channel.shift) for a in accumulators]
    return steps + [op(clamp_to_int8(scaling.low, scaling.high), a) for a in accumulators]


def compact_parameters(
    scaling: OutputScaling, bias: np.ndarray, least: np.ndarray, most: np.ndarray
) -> np.ndarray | None:
    """Two words for each channel, where each is read too seldom to repay four. None if a channel needs four.

    The first has the bias above a byte of shift. The second is twice the multiplier, less 2**32.
    """
    shifts, extremes = -scaling.shifts, np.maximum(np.abs(bias + least), np.abs(bias + most))
    fits = (shifts >= 1) & (scaling.multipliers >= 2**30) & (np.abs(bias) < 2**23) & (extremes < 2**30)
    if not fits.all():
        return None
    return np.stack([256 * bias + shifts - 1, 2 * scaling.multipliers - 2**32], axis=1).astype(np.int32)


def finish_compactly(total: Value | str, packed: Value, multiplier: Value, scaling: OutputScaling) -> Operation:
    """From a biased sum to the int8 result. A shift by a register looks only at its lowest byte."""
    text = "smmlar {0}, {0}, {2}, {0}; "
    if scaling.low < scaling.zero_point:
        text += "add {0}, {0}, {0}, asr #31; "
    addend = 2 * scaling.zero_point + 1
    text += f"asrs {{0}}, {{0}}, {{1}}; {'adds' if addend > 0 else 'subs'} {{0}}, #{abs(addend)}; "
    return op(text + clamp_to_int8(scaling.low, scaling.high, 1), total, packed, multiplier)


def clamp_to_int8(low: int, high: int, dropped_bits: int = 0) -> str:
    text = "ssat {0}, #8, {0}" + (f", asr #{dropped_bits}" if dropped_bits else "")
    for bound, condition, needed in ((low, "lt", low > -128), (high, "gt", high < 127)):
        if needed:
            text += f"; cmp {{0}}, #{bound}; it {condition}; mov{condition} {{0}}, #{bound}"
    return text
