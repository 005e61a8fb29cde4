"""Softmax over the last axis."""

import math

import numpy as np

from codegen.fixed_point import INT32_MAX, exp_of_negative, quantise_multiplier, rescale
from codegen.graph import Operator, require
from codegen.kernels.checks import common_type, require_size
from codegen.rendering import render
from codegen.step import Step, Target

FRACTION_BITS = 26


def softmax(operator: Operator, target: Target) -> Step:
    source, output = operator.input(), operator.output
    require_size(output, source.size)
    common_type(source, output, allowed=("int8",))
    require((output.scale, output.zero_point) == (1 / 256, -128), "its output needs the scale 1/256 from -128")
    multiplier, shift = quantise_multiplier(min(operator.options["Beta"] * source.scale * 2**FRACTION_BITS, INT32_MAX))
    require(multiplier > 0 and shift >= 0, "its input scale or beta is too small")
    # An int8 element is at most 255 below its row's maximum, so every exponential is known now.
    distances = np.arange(min(255, math.floor(31 * 2**FRACTION_BITS / 2**shift)) + 1)
    table = np.append(exp_of_negative(rescale(-distances, multiplier, shift)), 0).astype(np.int32)
    body = render("softmax_int8.c.j2", size=source.size, depth=source.shape[-1], table_end=len(table) - 1)
    return Step(body, {"input": source, "exponentials": table}, {"output": output})


KERNELS = {"SOFTMAX": softmax}
