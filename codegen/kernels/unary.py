"""Activations, other functions of one tensor, and changes of type."""

import math
from collections.abc import Callable

import numpy as np

from codegen.fixed_point import quantise_multiplier, stored_range
from codegen.graph import Operator, Tensor, require
from codegen.kernels import tables
from codegen.kernels.checks import NUMBER_TYPES, common_type, settle_shape
from codegen.kernels.elementwise import MIN_LOOK_UPS, centred, elementwise_step, look_up_step, rescaled, stored
from codegen.memory_plan import Overlap
from codegen.rendering import c_number, render
from codegen.step import Folded, Lowered, Step, Target

FLOAT_EXPRESSIONS = {
    "RELU": "a > 0 ? a : 0",
    "RELU6": "clamp_float(a, 0, 6)",
    "RELU_N1_TO_1": "clamp_float(a, -1, 1)",
    "LEAKY_RELU": "a > 0 ? a : a * {alpha}",
    "ELU": "a < 0 ? exp_float(a) - 1 : a",
    "HARD_SWISH": "a * clamp_float(a + 3, 0, 6) * (1.0f / 6)",
    "LOGISTIC": "logistic_float(a)",
    "TANH": "tanh_float(a)",
    "ABS": "__builtin_fabsf(a)",
    "NEG": "-a",
    "SQUARE": "a * a",
    "SQRT": "sqrt_float(a)",
    "RSQRT": "1 / sqrt_float(a)",
    "EXP": "exp_float(a)",
    "LOG": "log_float(a)",
    "SIN": "sine_float(a, 0)",
    "COS": "sine_float(a, 1)",
    "FLOOR": "floor_float(a)",
    "CEIL": "-floor_float(-a)",
    "ROUND": "round_to_even_float(a)",
}
PIECEWISE_LINEAR = {"RELU": (1, 0, math.inf), "RELU6": (1, 0, 6), "LEAKY_RELU": (None, -math.inf, math.inf)}
CAST_ONLY = ("bool", "uint32")
INT8_ONLY = ("ELU", "HARD_SWISH")
FLOAT_ONLY = ("NEG", "SQUARE", "SQRT", "EXP", "LOG", "RELU_N1_TO_1", "SIN", "COS", "FLOOR", "CEIL", "ROUND")


def unary(operator: Operator, target: Target) -> Step:
    source, output, kind = operator.input(), operator.output, operator.kind
    allowed = ("float32",) if kind in FLOAT_ONLY else ("int8", "float32") if kind in INT8_ONLY else NUMBER_TYPES
    if common_type(source, output, allowed=allowed) == "float32":
        expression = FLOAT_EXPRESSIONS[kind].format(alpha=c_number(operator.options.get("Alpha", 0.0)))
        return elementwise_step([source], output, expression)
    if kind in ("LOGISTIC", "TANH") and source.dtype == np.int16:
        return elementwise_step([source], output, _sigmoid_int16(kind, source.scale), tables.sigmoid_int16())
    if kind in ("LOGISTIC", "TANH"):
        table = tables.sigmoid_int8(source, is_tanh=kind == "TANH")
    elif kind in INT8_ONLY:
        table = (tables.elu_int8 if kind == "ELU" else tables.hard_swish_int8)(source, output)
    elif kind in PIECEWISE_LINEAR and source.dtype == np.int8 and source.size >= MIN_LOOK_UPS:
        table = tables.two_slopes(source, output, *_slope_and_bounds(operator))
    else:
        return elementwise_step([source], output, _integer_expression(operator, source, output))
    return look_up_step(source, output, table, target)


def _slope_and_bounds(operator: Operator) -> tuple[float, tuple[int, int]]:
    """For a function that is the identity above zero: its slope below zero, and its least and greatest code."""
    slope, low, high = PIECEWISE_LINEAR[operator.kind]
    return operator.options["Alpha"] if slope is None else slope, stored_range(operator.output, low, high)


def _integer_expression(operator: Operator, source: Tensor, output: Tensor) -> str:
    scale, output_scale, value = source.scale, output.scale, centred("a", source)
    if operator.kind == "ABS":
        return stored(rescaled(f"larger({value}, -{value})", scale / output_scale), output)
    if operator.kind == "RSQRT":
        multiplier, shift = quantise_multiplier(1 / float(np.sqrt(scale) * output_scale))
        root = stored(f"rescale(inverse_root_q20({value}), {multiplier}, {max(shift - 20, -31)})", output)
        return f"{value} <= 0 ? {np.iinfo(output.dtype).max} : {root}"
    slope, bounds = _slope_and_bounds(operator)
    result = rescaled(value, scale / output_scale)
    if slope != 1:
        leak = f"{'-' if slope < 0 else ''}{rescaled(value, scale * abs(slope) / output_scale)}"
        result = f"({value} >= 0 ? {result} : {leak})"
    return stored(result, output, bounds)


def _sigmoid_int16(kind: str, scale: float) -> str:
    """The table takes three times the input in Q3.12."""
    multiplier, shift = scale * 4096 * 3, 0
    power = round(math.log2(scale))
    if abs(math.log2(scale) - power) < 1e-3 and power in ((-12, -11) if kind == "TANH" else (-12,)):
        multiplier = 3 << (power + 12)
    else:
        while multiplier <= 32767 / 2 and shift <= 30:
            multiplier, shift = 2 * multiplier, shift + 1
    require(multiplier < 2**16, "its input scale is too large")
    return f"{kind.lower()}_int16((a * {int(multiplier)} + {(1 << shift) >> 1}) >> {shift}, table)"


def convert(operator: Operator, target: Target) -> Lowered:
    source, output = operator.input(), operator.output
    if source.dtype == np.float16 and source.data is not None:
        return Folded([source.values])
    for tensor in (source, output):
        common_type(tensor, allowed=(*NUMBER_TYPES, "uint8", "int32", *(CAST_ONLY if operator.kind == "CAST" else ())))
    if operator.kind == "CAST":
        expression = {"f": "a", "b": "a != 0"}.get(
            output.dtype.kind, "a" if output.dtype == np.uint32 else "(int32_t)a"
        )
    elif output.dtype.kind == "f":
        expression = f"{c_number(source.scale)} * (float){centred('a', source)}"
    elif source.dtype.kind == "f" and output.dtype.itemsize == 1 and 2**-100 < output.scale < 2**100:
        return _floats_to_bytes(source, output)
    elif source.dtype.itemsize == output.dtype.itemsize == 1 and source.size >= MIN_LOOK_UPS:
        return look_up_step(source, output, tables.two_slopes(source, output), target)
    elif source.dtype.kind == "f":
        expression = stored(f"round_float(a / {c_number(output.scale)})", output)
    else:
        expression = stored(rescaled(centred("a", source), source.scale / output.scale), output)
    return elementwise_step([source], output, expression)


def _floats_to_bytes(source: Tensor, output: Tensor) -> Step:
    settle_shape(output, source.shape)
    return Step(
        body=render("quantise.c.j2", output=output, span=np.iinfo(output.dtype)),
        reads={"input": source},
        writes={"output": output},
        overlaps={source: Overlap()},
    )


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    **dict.fromkeys(FLOAT_EXPRESSIONS, unary),
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "CAST"), convert),
}
