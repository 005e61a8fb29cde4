"""Activations, other functions of one tensor, and changes of type."""

import math
from collections.abc import Callable

import numpy as np

from codegen.fixed_point import quantise_multiplier, stored_range
from codegen.graph import Operator, Tensor, require
from codegen.kernels import tables
from codegen.kernels.checks import NUMBER_TYPES, common_type
from codegen.kernels.elementwise import centred, elementwise_step, rescaled, stored
from codegen.rendering import c_number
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
    else:
        return elementwise_step([source], output, _integer_expression(operator, source, output))
    return elementwise_step([source], output, "table[a + 128]", table.clip(-128, 127).astype(np.int8))


def _integer_expression(operator: Operator, source: Tensor, output: Tensor) -> str:
    scale, output_scale, value = source.scale, output.scale, centred("a", source)
    if operator.kind in ("RELU", "RELU6"):
        bounds = stored_range(output, 0, 6 if operator.kind == "RELU6" else math.inf)
        return stored(rescaled(value, scale / output_scale), output, bounds)
    if operator.kind == "ABS":
        return stored(rescaled(f"larger({value}, -{value})", scale / output_scale), output)
    if operator.kind == "RSQRT":
        multiplier, shift = quantise_multiplier(1 / float(np.sqrt(scale) * output_scale))
        root = stored(f"rescale(inverse_root_q20({value}), {multiplier}, {max(shift - 20, -31)})", output)
        return f"{value} <= 0 ? {np.iinfo(output.dtype).max} : {root}"
    alpha = operator.options["Alpha"]
    leak = f"{'-' * bool(alpha < 0)}{rescaled(value, scale * abs(alpha) / output_scale)}"
    return stored(f"({value} >= 0 ? {rescaled(value, scale / output_scale)} : {leak})", output)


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
    elif source.dtype.kind == "f":
        expression = stored(f"round_float(a / {c_number(output.scale)})", output)
    else:
        expression = stored(rescaled(centred("a", source), source.scale / output.scale), output)
    return elementwise_step([source], output, expression)


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    **dict.fromkeys(FLOAT_EXPRESSIONS, unary),
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "CAST"), convert),
}
