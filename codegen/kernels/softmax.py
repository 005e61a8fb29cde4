"""Softmax, and other normalisations over the last axis."""

import math

import numpy as np

from codegen.fixed_point import INT32_MAX, exp_of_negative, quantise_multiplier, rescale
from codegen.graph import Operator, require
from codegen.kernels.checks import common_type, settle_shape
from codegen.kernels.tables import interpolated_int16
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Step, Target

FRACTION_BITS = 26


def softmax(operator: Operator, target: Target) -> Step:
    source, output, beta = operator.input(), operator.output, operator.options["Beta"]
    settle_shape(output, source.shape)
    widens = source.dtype == np.int8 and output.dtype == np.int16
    kind = common_type(source, source if widens else output)
    tables, values = {}, {"beta": beta}
    if kind == "int8":
        bits = 8 * output.dtype.itemsize
        is_usual = math.isclose(output.scale, 2.0**-bits, rel_tol=1e-3) and output.zero_point == -(2 ** (bits - 1))
        require(is_usual, f"its output needs the scale 1/{2**bits}, from its lowest value")
        tables["exponentials"] = _exponentials(beta * source.scale)
        values = {"table_end": len(tables["exponentials"]) - 1, "bits": bits}
    elif kind == "int16":
        tables["exponentials"] = interpolated_int16(lambda x: np.exp(x, dtype=np.float64), 10, 32767)
        tables["inverses"] = interpolated_int16(lambda x: 1 / (1 + x), 1, -32768)
        values = {"rescaling": quantise_multiplier(source.scale * beta / (10 / 65535))}
    body = render(f"softmax_{kind}.c.j2", size=source.size, depth=source.shape[-1], **values)
    return Step(
        body,
        {"input": source, **tables},
        {"output": output},
        overlaps={} if widens else {source: Overlap(exactly=True)},
    )


def log_softmax(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    settle_shape(output, source.shape)
    tables, values = {}, {}
    if common_type(source, output, allowed=("int8", "float32")) == "int8":
        require((output.scale, output.zero_point) == (1 / 16, 127), "its output needs the scale 1/16, up to zero")
        require(source.shape[-1] < 4096, "its rows are too long for the sum of their exponentials")
        tables["exponentials"] = _exponentials(source.scale)
        multiplier, shift = _distance_multiplier(source.scale)
        values = {"table_end": len(tables["exponentials"]) - 1, "multiplier": multiplier, "shift": shift}
    body = render("log_softmax.c.j2", dtype=source.dtype, size=source.size, depth=source.shape[-1], **values)
    return Step(body, {"input": source, **tables}, {"output": output}, overlaps={source: Overlap(exactly=True)})


def l2_normalisation(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    settle_shape(output, source.shape)
    require(not operator.options.get("FusedActivationFunction"), "its fused activation is not supported")
    if common_type(source, output, allowed=("int8", "float32")) == "int8":
        require((output.scale, output.zero_point) == (1 / 128, 0), "its output needs the scale 1/128, around zero")
    sizes = {"size": source.size, "depth": source.shape[-1]}
    body = render("l2_normalisation.c.j2", dtype=source.dtype, zero_point=source.zero_point, **sizes)
    return Step(body, {"input": source}, {"output": output}, overlaps={source: Overlap(exactly=True)})


def _distance_multiplier(step: float) -> tuple[int, int]:
    return quantise_multiplier(min(step * 2**FRACTION_BITS, INT32_MAX))


def _exponentials(step: float) -> np.ndarray:
    """An int8 element is at most 255 steps below its row's maximum, so every exponential is known now."""
    multiplier, shift = _distance_multiplier(step)
    require(multiplier > 0 and shift >= 0, "its input scale or beta is too small")
    distances = np.arange(min(255, math.floor(31 * 2**FRACTION_BITS / 2**shift)) + 1)
    return np.append(exp_of_negative(rescale(-distances, multiplier, shift), FRACTION_BITS), 0).astype(np.int32)


KERNELS = {"SOFTMAX": softmax, "LOG_SOFTMAX": log_softmax, "L2_NORMALIZATION": l2_normalisation}
