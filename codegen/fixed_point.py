"""TensorFlow Lite's integer arithmetic, for values that are worked out at compile time."""

import math
from typing import Any

import numpy as np
from tflite import ActivationFunctionType as Activation

from codegen.graph import Operator, Tensor, require

INT32_MAX = 2**31 - 1
ACTIVATION_BOUNDS = {
    Activation.NONE: (-math.inf, math.inf),
    Activation.RELU: (0.0, math.inf),
    Activation.RELU6: (0.0, 6.0),
    Activation.RELU_N1_TO_1: (-1.0, 1.0),
}


def round_half_away(value: Any) -> Any:
    exact = np.asarray(value, np.float64)
    return np.trunc(exact + np.copysign(0.5, exact))


def quantised(values: np.ndarray, tensor: Tensor) -> np.ndarray:
    span = np.iinfo(tensor.dtype)
    return (round_half_away(values / tensor.scale) + tensor.zero_point).clip(span.min, span.max)


def quantise_multiplier(real: float) -> tuple[int, int]:
    """Splits `real` into a Q31 multiplier and a power of two."""
    require(math.isfinite(real) and abs(real) < 2**31, "its quantisation scales are too far apart")
    fraction, shift = math.frexp(real)
    multiplier = int(round_half_away(fraction * 2**31))
    if multiplier == 2**31:
        multiplier, shift = multiplier // 2, shift + 1
    return (multiplier, shift) if shift >= -31 else (0, 0)


def high_product(a: Any, b: Any) -> Any:
    """The product of two Q31 numbers, rounded half up."""
    return np.minimum((np.asarray(a, np.int64) * b + 2**30) >> 31, INT32_MAX)


def shift_right_rounded(value: Any, bits: Any) -> Any:
    """Division by a power of two, rounded half away from zero."""
    half = (np.int64(1) << bits) >> 1
    return (value + half - ((value < 0) & (half > 0))) >> bits


def rescale(value: Any, multiplier: Any, shift: Any) -> Any:
    raised = (np.asarray(value, np.int64) << np.maximum(shift, 0)).astype(np.int32)
    return shift_right_rounded(high_product(raised, multiplier), np.maximum(np.negative(shift), 0))


def activation_range(operator: Operator) -> tuple[Any, Any]:
    activation = operator.options.get("FusedActivationFunction", Activation.NONE)
    require(activation in ACTIVATION_BOUNDS, "its fused activation is not supported")
    return stored_range(operator.output, *ACTIVATION_BOUNDS[activation])


def stored_range(tensor: Tensor, low: float, high: float) -> tuple[Any, Any]:
    """Real bounds, as values that `tensor` can hold."""
    if tensor.dtype.kind == "f":
        return low, high
    span = np.iinfo(tensor.dtype)
    bounds = round_half_away(np.array([low, high], np.float32) / np.float32(tensor.scale)) + tensor.zero_point
    return int(max(span.min, bounds[0])), int(min(span.max, bounds[1]))


def exp_of_negative(values: np.ndarray, fraction_bits: int) -> np.ndarray:
    """exp(x) in Q31 for x <= 0: a Taylor series around -1/8, times a factor for each higher bit."""

    def q31(real: float) -> int:
        return round(real * 2**31)

    quarter = 1 << (fraction_bits - 2)
    within_quarter = (values & (quarter - 1)) - quarter
    x = (within_quarter << (31 - fraction_bits)) + q31(1 / 8)
    x2 = high_product(x, x)
    x3, x4 = high_product(x2, x), high_product(x2, x2)
    higher_terms = shift_right_rounded(high_product(shift_right_rounded(x4, 2) + x3, q31(1 / 3)) + x2, 1)
    result = q31(math.exp(-1 / 8)) + high_product(q31(math.exp(-1 / 8)), x + higher_terms)
    whole_quarters = within_quarter - values
    for power in range(-2, 31 - fraction_bits):
        is_set = whole_quarters & (1 << (fraction_bits + power))
        result = np.where(is_set, high_product(result, q31(math.exp(-(2.0**power)))), result)
    return np.where(values == 0, INT32_MAX, result)
