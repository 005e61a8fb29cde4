"""Arithmetic on two tensors, with broadcasting."""

import itertools
from collections.abc import Callable

import numpy as np

from codegen.fixed_point import activation_range, quantise_multiplier, rescale
from codegen.graph import Operator, Tensor, UnsupportedError, require
from codegen.kernels.checks import NUMBER_TYPES, common_type
from codegen.kernels.elementwise import (
    centred,
    elementwise_step,
    lowered_sum,
    operand_names,
    raised_term,
    rescaled,
    stored,
)
from codegen.kernels.loops import Nest, broadcast_strides
from codegen.kernels.tables import CODES
from codegen.rendering import render
from codegen.step import Lowered, Step, Target
from codegen.thumb.elementwise import Line, ScaledProduct

MIN_RUN, MAX_REPEATS = 8, 96
ADD_HEADROOM_BITS = {"int8": 20, "int16": 15}
FLOAT_EXPRESSIONS = {
    "ADD": "a + b",
    "SUB": "a - b",
    "MUL": "a * b",
    "DIV": "a / b",
    "SQUARED_DIFFERENCE": "(a - b) * (a - b)",
    "PRELU": "a >= 0 ? a : a * b",
    "FLOOR_DIV": "floor_float(a / b)",
    "FLOOR_MOD": "floor_mod_float(a, b)",
}
# Unsigned arithmetic wraps where signed arithmetic would be undefined.
PLAIN_INTEGER_EXPRESSIONS = {
    "ADD": "(uint32_t)a + (uint32_t)b",
    "SUB": "(uint32_t)a - (uint32_t)b",
    "MUL": "(uint32_t)a * (uint32_t)b",
    "DIV": "quotient(a, b)",
    "FLOOR_DIV": "floor_quotient(a, b)",
    "FLOOR_MOD": "(uint32_t)a - (uint32_t)floor_quotient(a, b) * (uint32_t)b",
}
CHOICES = {"MAXIMUM": "a > b ? a : b", "MINIMUM": "a < b ? a : b"}


def _sum(operator: Operator, a: Tensor, b: Tensor, output: Tensor) -> str | Line:
    sign = 1 if operator.kind == "ADD" else -1
    headroom, common_scale = 1 << ADD_HEADROOM_BITS[a.dtype.name], 2 * max(a.scale, b.scale)
    factors = a.scale / common_scale, b.scale / common_scale, common_scale / (headroom * output.scale)
    bounds = activation_range(operator)
    if a.dtype == np.int8:
        left = rescale((CODES - a.zero_point) * headroom, *quantise_multiplier(factors[0]))
        right = rescale((CODES - b.zero_point) * headroom, *quantise_multiplier(factors[1]))
        results = rescale(left[:, None] + sign * right, *quantise_multiplier(factors[2])) + output.zero_point
        if line := _exact_line(results, (a.scale / output.scale, sign * b.scale / output.scale), *bounds):
            return line
    first = rescaled(f"{centred('a', a)} * {headroom}", factors[0])
    second = rescaled(f"{centred('b', b)} * {headroom}", factors[1])
    return stored(rescaled(f"{first} {'+' if sign > 0 else '-'} {second}", factors[2]), output, bounds)


def _exact_line(results: np.ndarray, slopes: tuple[float, float], low: int, high: int) -> Line | None:
    """Two multiply-adds and a shift that give `results` for all 65,536 pairs of inputs, if there are such."""
    bits = 31 - int(np.abs(results).max() + 256 * max(map(abs, slopes))).bit_length()
    if bits <= 8:
        return None
    floors = results.clip(low, high) << bits
    for nudges in itertools.product((0, 1, -1), repeat=2):
        a, b = (round(slope * 2**bits) + nudge for slope, nudge in zip(slopes, nudges, strict=True))
        slack = floors - (a * CODES[:, None] + b * CODES)
        # A clamped result bounds the offset from one side only.
        offset = slack[results > low].max(initial=slack.min())
        too_large = slack[results < high].min(initial=slack.max()) + 2**bits
        if offset < too_large and abs(offset) + 128 * (abs(a) + abs(b)) < 2**31:
            return Line((a, b), int(offset), bits, low, high)
    return None


def _product(operator: Operator, a: Tensor, b: Tensor, output: Tensor) -> str | ScaledProduct:
    factor, bounds = a.scale * b.scale / output.scale, activation_range(operator)
    product = rescaled(f"{centred('a', a)} * {centred('b', b)}", factor)
    if operator.kind == "PRELU":
        product = f"(a >= {a.zero_point} ? {rescaled(centred('a', a), a.scale / output.scale)} : {product})"
    expression, (multiplier, shift) = stored(product, output, bounds), quantise_multiplier(factor)
    fast = ScaledProduct(expression, (a.zero_point, b.zero_point, output.zero_point), multiplier, -shift, *bounds)
    return fast if operator.kind == "MUL" and a.dtype == np.int8 and fast.is_in_reach else expression


def _squared_difference(operator: Operator, a: Tensor, b: Tensor, output: Tensor) -> str:
    headroom, common_scale = 128 if a.dtype == np.int8 else 1, 2 * max(a.scale, b.scale)
    left, right = (
        rescaled(f"{centred(n, t)} * {headroom}", t.scale / common_scale) for n, t in zip("ab", (a, b), strict=True)
    )
    return stored(rescaled(f"squared({left} - {right})", common_scale**2 / (headroom**2 * output.scale)), output)


def _ratio(operator: Operator, a: Tensor, b: Tensor, output: Tensor) -> str:
    factor = np.float32(a.scale) / (np.float32(b.scale) * np.float32(output.scale))
    multiplier, shift = quantise_multiplier(float(factor))
    ratio = f"rescaled_ratio({centred('a', a)}, {centred('b', b)}, {multiplier}, {shift})"
    return stored(ratio, output, activation_range(operator))


INTEGER_EXPRESSIONS: dict[str, Callable[[Operator, Tensor, Tensor, Tensor], str | Line | ScaledProduct]] = {
    "ADD": _sum,
    "SUB": _sum,
    "MUL": _product,
    "PRELU": _product,
    "DIV": _ratio,
    "SQUARED_DIFFERENCE": _squared_difference,
}


def binary(operator: Operator, target: Target) -> Step:
    a, b, output = operator.input(0), operator.input(1), operator.output
    has_int8_slopes = operator.kind == "PRELU" and a.dtype == np.int16 and b.dtype == np.int8
    allowed: tuple[str, ...] = ("float32",) if operator.kind.startswith("FLOOR") else NUMBER_TYPES
    if operator.kind in (*PLAIN_INTEGER_EXPRESSIONS, *CHOICES):
        allowed += ("int32",)
    kind = common_type(a, a if has_int8_slopes else b, output, allowed=allowed)
    if operator.kind in CHOICES:
        expression = CHOICES[operator.kind]
    elif kind == "int32":
        if len(output.scales) or operator.options.get("FusedActivationFunction"):
            raise UnsupportedError("int32 tensors are supported only without a scale and an activation")
        expression = PLAIN_INTEGER_EXPRESSIONS[operator.kind]
    elif kind == "float32":
        expression = stored(FLOAT_EXPRESSIONS[operator.kind], output, activation_range(operator))
    else:
        formula = INTEGER_EXPRESSIONS[operator.kind](operator, a, b, output)
        if not isinstance(formula, str):
            return _step_by_runs(formula, a, b, output, target)
        expression = formula
    return elementwise_step([a, b], output, expression)


def _step_by_runs(formula: Line | ScaledProduct, a: Tensor, b: Tensor, output: Tensor, target: Target) -> Step:
    """In assembly, where both inputs have runs of adjacent elements. A single constant is repeated to make one."""
    step = elementwise_step([a, b], output, formula.expression)
    if target is not Target.DSP:
        return step
    shapes, repeated = [a.shape, b.shape], {}
    if b.size == 1 and b.data is not None:
        run = max(size for size in range(1, MAX_REPEATS + 1) if a.size % size == 0)
        shapes, repeated = [(a.size // run, run), (run,)], {"input_b": np.full(run, b.data.item(), b.dtype)}
    shape = np.broadcast_shapes(*shapes)
    nest = Nest.over(shape, *(broadcast_strides(each, len(shape)) for each in shapes))
    if nest.sizes and nest.strides[-1] == (1, 1) and nest.sizes[-1] >= MIN_RUN:
        routine, outer = formula.routine(nest.sizes[-1]), Nest(nest.sizes[:-1], nest.strides[:-1])
        step.body = render("runs.c.j2", nest=outer, run=nest.sizes[-1], name=routine.name)
        step.definitions, step.reads = [routine.definition], step.reads | repeated
    return step


def add_many(operator: Operator, target: Target) -> Step:
    sources, output = [operator.input(index) for index in range(len(operator.inputs))], operator.output
    names = operand_names(len(sources))
    if common_type(*sources, output, allowed=("int8", "float32")) == "float32":
        return elementwise_step(sources, output, " + ".join(names))
    require(len({(tensor.scale, tensor.zero_point) for tensor in sources}) == 1, "its inputs must be quantised alike")
    total = " + ".join(raised_term(name, sources[0]) for name in names)
    return elementwise_step(sources, output, lowered_sum(total, sources[0], output))


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    **dict.fromkeys([*FLOAT_EXPRESSIONS, *CHOICES], binary),
    "ADD_N": add_many,
}
