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
from codegen.step import Step


def elementwise_step(
    sources: Sequence[Tensor], output: Tensor, expression: str, table: np.ndarray | None = None
) -> Step:
    """`expression` sees the sources' elements as `a` and `b`, and `table`."""
    shape = np.broadcast_shapes(*(source.shape for source in sources))
    settle_shape(output, shape)
    nest = Nest.over(shape, *(broadcast_strides(source.shape, len(shape)) for source in sources))
    named = dict(zip("ab", sources, strict=False))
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
