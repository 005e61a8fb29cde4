"""Tables of activation functions, with the reference's own rounding."""

import math
from collections.abc import Callable

import numpy as np

from codegen.fixed_point import (
    INT32_MAX,
    exp_of_negative,
    high_product,
    quantise_multiplier,
    rescale,
    round_half_away,
    shift_right_rounded,
)
from codegen.graph import Tensor, require

CODES = np.arange(-128, 128)


def _twice_inverse_of_one_plus(q31: np.ndarray) -> np.ndarray:
    """2 / (1 + x) in Q2.29, by three Newton steps."""
    half = (q31 + 2**31) // 2
    estimate = round(48 / 17 * 2**29) + high_product(half, round(-32 / 17 * 2**29))
    for _ in range(3):
        estimate = estimate + 4 * high_product(estimate, 2**29 - high_product(half, estimate))
    return estimate


def sigmoid_int8(source: Tensor, *, is_tanh: bool) -> np.ndarray:
    multiplier, shift = quantise_multiplier(source.scale * 2**27)
    radius, centred = math.floor(15 * 2.0 ** (27 - shift)), CODES - source.zero_point
    q27 = rescale(centred * (np.abs(centred) < radius), multiplier, shift)
    inverse = _twice_inverse_of_one_plus(exp_of_negative(-np.abs(q27), 26 if is_tanh else 27))
    if is_tanh:
        codes = shift_right_rounded(np.sign(q27) * np.minimum(4 * (inverse - 2**29), INT32_MAX), 24)
    else:
        upper = np.minimum(2 * inverse, INT32_MAX)
        codes = shift_right_rounded(np.select([q27 > 0, q27 < 0], [upper, INT32_MAX - upper], 2**30), 23) - 128
    return np.select([centred <= -radius, centred >= radius], [-128, 127], codes)


def hard_swish_int8(source: Tensor, output: Tensor) -> np.ndarray:
    def short_multiplier(factor: np.float32) -> tuple[int, int]:
        multiplier, shift = quantise_multiplier(float(factor))
        return min((multiplier + 2**15) >> 16, 32767), shift

    fine_scale, fine = np.float32(source.scale / 128), (CODES - source.zero_point) * 128
    multiplier, shift = short_multiplier(fine_scale / np.float32(output.scale))
    gate_multiplier, gate_shift = short_multiplier(fine_scale / np.float32(3 / 32768))
    require(shift <= 0, "its output scale is too small")
    gate = ((fine << max(gate_shift - 1, 0)).clip(-32768, 32767) * gate_multiplier + 2**14) >> 15
    gate = (2 * gate).clip(-32768, 32767) if gate_shift > 0 else shift_right_rounded(gate, -gate_shift)
    product = np.trunc(((gate + 2**15) >> 1) * ((fine * multiplier + 2**14) >> 15) / 2**15).astype(np.int64)
    return shift_right_rounded(product, -shift) + output.zero_point


def two_slopes(
    source: Tensor, output: Tensor, slope: float = 1, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> np.ndarray:
    """The identity above zero and `slope` below it, for every 8-bit code."""
    centred = np.arange(256) + np.iinfo(source.dtype).min - source.zero_point
    above = rescale(centred, *quantise_multiplier(source.scale / output.scale))
    below = rescale(centred, *quantise_multiplier(source.scale * abs(slope) / output.scale))
    return (np.where(centred >= 0, above, -below if slope < 0 else below) + output.zero_point).clip(*bounds)


def elu_int8(source: Tensor, output: Tensor) -> np.ndarray:
    real = np.float32(source.scale) * (CODES - source.zero_point).astype(np.float32)
    curve = np.where(real < 0, np.exp(real.clip(max=0), dtype=np.float64).astype(np.float32) - 1, real)
    return round_half_away(curve * (1 / np.float32(output.scale))) + output.zero_point


def sigmoid_int16() -> np.ndarray:
    """At steps of 1/24, raised by half of what linear interpolation misses between them."""
    left, middle, right = (65536 / (1 + np.exp(-(np.arange(256) + offset) / 24)) for offset in (0, 0.5, 1))
    return np.append(np.round(left + (middle - (left + right) / 2) / 2)[:-1], 65535).astype(np.uint16)


def interpolated_int16(function: Callable[[np.ndarray], np.ndarray], span: float, zero_point: int) -> np.ndarray:
    """513 values in Q15, over the int16 range of an input with the scale span / 65535."""
    single = np.float32
    low, high = (single(span) / single(65535) * single(code - zero_point) for code in (-32768, 32767))
    step, unit = (high - low) / single(512), single(2) / single(65535)
    gain = single(65536) / (unit * single(32767) - unit * single(-32768))
    points = np.append(low + np.arange(513, dtype=single) * step, high)
    edges, middles = (function(x).astype(single) * gain for x in (points, points[:512] + step / 2))
    rounded = round_half_away(edges).astype(single)
    missed = round_half_away((edges[1:513] + rounded[:512]) / single(2)) - round_half_away(middles)
    return np.append(rounded[:512] - round_half_away(missed / 2), rounded[-1]).clip(-32768, 32767).astype(np.int16)
