"""Arithmetic on each element, with broadcasting."""

from collections.abc import Sequence

import numpy as np

from codegen.fixed_point import activation_range, quantise_multiplier
from codegen.graph import Operator, Tensor
from codegen.kernels.checks import common_type, require_size
from codegen.kernels.loops import Nest, broadcast_strides
from codegen.memory_plan import Overlap
from codegen.rendering import c_number, render
from codegen.step import Lowered, Step, Target

ADD_HEADROOM_BITS = {"int8": 20, "int16": 15}


def elementwise_step(sources: Sequence[Tensor], output: Tensor, expression: str) -> Step:
    """`expression` sees the sources' elements as `a`, `b` and so on."""
    shape = np.broadcast_shapes(*(source.shape for source in sources))
    require_size(output, int(np.prod(shape)))
    nest = Nest.over(shape, *(broadcast_strides(source.shape, len(shape)) for source in sources))
    named = dict(zip("abcdefgh", sources, strict=False))
    return Step(
        body=render("elementwise.c.j2", nest=nest, sources=named, dtype=output.dtype, expression=expression),
        reads={f"input_{name}": source for name, source in named.items()},
        writes={"output": output},
        overlaps={s: Overlap() for s in sources if s.size == output.size and s.dtype == output.dtype},
    )


def rescaled(expression: str, factor: float) -> str:
    multiplier, shift = quantise_multiplier(factor)
    return f"rescale({expression}, {multiplier}, {shift})"


def activated(expression: str, operator: Operator) -> str:
    low, high = activation_range(operator)
    if operator.output.dtype.kind == "f":
        return f"clamp_float({expression}, {c_number(low)}, {c_number(high)})"
    return f"clamp({expression} + {operator.output.zero_point}, {low}, {high})"


def add(operator: Operator, target: Target) -> Lowered:
    a, b, output = operator.input(0), operator.input(1), operator.output
    kind = common_type(a, b, output)
    sign = "+" if operator.kind == "ADD" else "-"
    if kind == "float32":
        return elementwise_step([a, b], output, activated(f"a {sign} b", operator))
    headroom, common_scale = 1 << ADD_HEADROOM_BITS[kind], 2 * max(a.scale, b.scale)
    precision = np.float64 if operator.kind == "ADD" else np.float32  # as in the reference
    factors = np.array(
        [a.scale / common_scale, b.scale / common_scale, common_scale / (headroom * output.scale)], precision
    )
    left = rescaled(f"(a - {a.zero_point}) * {headroom}", float(factors[0]))
    right = rescaled(f"(b - {b.zero_point}) * {headroom}", float(factors[1]))
    total = rescaled(f"{left} {sign} {right}", float(factors[2]))
    return elementwise_step([a, b], output, activated(total, operator))


KERNELS = {"ADD": add, "SUB": add}
