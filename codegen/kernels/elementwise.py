"""The loop behind every operator that works element by element, and pieces of its expressions."""

import math
from collections.abc import Sequence

import numpy as np

from codegen.fixed_point import quantise_multiplier, stored_range
from codegen.graph import Tensor
from codegen.kernels.checks import settle_shape
from codegen.kernels.loops import Nest, broadcast_strides
from codegen.memory_plan import Overlap
from codegen.rendering import c_number, render
from codegen.step import Step, Target
from codegen.thumb.elementwise import look_up

TERM_BITS = 19
MIN_LOOK_UPS, MIN_LOOK_UPS_TO_STAGE = 32, 512  # that repay a routine, and a copy of the table in RAM


def elementwise_step(
    sources: Sequence[Tensor], output: Tensor, expression: str, table: np.ndarray | None = None
) -> Step:
    """`expression` sees the sources' elements by `operand_names`, and `table`."""
    shape = np.broadcast_shapes(*(source.shape for source in sources))
    settle_shape(output, shape)
    nest = Nest.over(shape, *(broadcast_strides(source.shape, len(shape)) for source in sources))
    named = dict(zip(operand_names(len(sources)), sources, strict=True))
    reads: dict[str, Tensor | np.ndarray] = {f"input_{name}": source for name, source in named.items()}
    unroll = 8 if len(expression) < 80 else 2
    return Step(
        body=render(
            "elementwise.c.j2", nest=nest, sources=named, dtype=output.dtype, expression=expression, unroll=unroll
        ),
        reads=reads if table is None else reads | {"table": table},
        writes={"output": output},
        overlaps={s: Overlap() for s in sources if s.size == output.size and _can_share_bytes(s, output)},
    )


def look_up_step(source: Tensor, output: Tensor, results: np.ndarray, target: Target) -> Step:
    """`results` has the output for each 8-bit input, from the lowest."""
    span = np.iinfo(output.dtype)
    by_byte = np.roll(results.clip(span.min, span.max).astype(output.dtype), np.iinfo(source.dtype).min)
    step = elementwise_step([source], output, "table[(uint8_t)a]", by_byte)
    if target is Target.DSP and source.size >= MIN_LOOK_UPS:
        routine = look_up(source.size)
        step.definitions, step.body = [routine.definition], f"{routine.name}(input_a, table, output);"
        if source.size >= MIN_LOOK_UPS_TO_STAGE:
            step.scratch_bytes = by_byte.nbytes
            step.body = f"copy_bytes(scratch, table, {by_byte.nbytes});\n{routine.name}(input_a, scratch, output);"
    return step


def operand_names(count: int) -> list[str]:
    return ["abc"[index] if index < 3 else f"x{index}" for index in range(count)]


def _can_share_bytes(source: Tensor, output: Tensor) -> bool:
    """C lets only character types alias others."""
    return source.dtype == output.dtype or output.dtype.itemsize == 1


def centred(name: str, tensor: Tensor) -> str:
    return f"({name} - {tensor.zero_point})"


def rescaled(expression: str, factor: float) -> str:
    multiplier, shift = quantise_multiplier(float(factor))
    return f"rescale({expression}, {multiplier}, {shift})"


def stored(expression: str, output: Tensor, bounds: tuple[float, float] | None = None) -> str:
    """Adds the output's zero point, and clamps to `bounds` or to what it can hold."""
    low, high = bounds or stored_range(output, -math.inf, math.inf)
    if output.dtype.kind == "f":
        return f"clamp_float({expression}, {c_number(low)}, {c_number(high)})"
    return f"clamp({expression} + {output.zero_point}, {low}, {high})"


def raised_term(name: str, tensor: Tensor) -> str:
    """An int8 element as the reference adds it to others of the same units."""
    return f"{centred(name, tensor)} * {1 << TERM_BITS}"


def lowered_sum(total: str, source: Tensor, output: Tensor) -> str:
    """The stored output for a sum of `raised_term`."""
    return stored(rescaled(total, source.scale / ((1 << TERM_BITS) * output.scale)), output)
