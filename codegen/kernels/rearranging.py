"""Turns any rearrangement of elements into copy loops.

An operator says what it does as a NumPy function. Applied to constants, that folds it. Applied to the
elements' own indices, it tells where each comes from, and the regular part of that becomes a loop nest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from codegen.graph import Operator, Tensor, require
from codegen.kernels.checks import settle_shape
from codegen.kernels.loops import Nest
from codegen.rendering import render
from codegen.step import Alias, Folded, Lowered, Move, Step

PADDING = -1

Rearrangement = Callable[..., np.ndarray | Sequence[np.ndarray]]


@dataclass(frozen=True)
class Copy:
    source: int
    target: int
    nest: Nest  # over the target's and the source's elements
    run: int  # adjacent elements that move together
    starts: np.ndarray  # a row of target and source offsets for each repetition of the nest


def rearrange(operator: Operator, sources: Sequence[Tensor], move: Rearrangement, padding: object = 0) -> Lowered:
    """`move` takes an array for each source, and marks with PADDING what comes from none."""
    require(len({tensor.dtype for tensor in (*sources, *operator.outputs)}) == 1, "its tensors differ in type")
    firsts = np.cumsum([0, *(source.size for source in sources)])
    moved = move(
        *(
            np.arange(first, first + s.size, dtype=np.int32).reshape(s.shape)
            for first, s in zip(firsts, sources, strict=False)
        )
    )
    parts = moved if isinstance(moved, list | tuple) else [moved]
    for output, part in zip(operator.outputs, parts, strict=True):
        settle_shape(output, np.shape(part))
    origins = [np.ravel(part) for part in parts]
    fill = np.asarray(padding, sources[0].dtype).reshape(1)
    if all(source.data is not None for source in sources):
        elements = np.concatenate([*(source.values.ravel() for source in sources), fill])
        return Folded([elements[part] for part in origins])
    if len(sources) == len(origins) == 1 and np.array_equal(origins[0], np.arange(sources[0].size)):
        return Alias(sources[0])

    copies = []
    for target, part in enumerate(origins):
        for source, (first, end) in enumerate(pairwise(firsts)):
            places = np.flatnonzero((first <= part) & (part < end))
            if len(places):
                copies.append(Copy(source, target, *_loops_through(np.stack([places, part[places] - first], axis=1))))
    reads: dict[str, Tensor | np.ndarray] = {f"input{copy.source}": sources[copy.source] for copy in copies}
    reads |= {f"starts{index}": copy.starts for index, copy in enumerate(copies) if len(copy.starts) > 1}
    padded = {index: operator.outputs[index].size_bytes for index, part in enumerate(origins) if PADDING in part}
    fill_word = int(np.frombuffer(np.tile(fill, 4).tobytes(), "<u4")[0])
    require(fill.itemsize <= 4 or not padded, "it pads 64-bit tensors")
    body = render("rearrange.c.j2", copies=copies, padded=padded, fill_word=fill_word, item_bytes=fill.itemsize)
    step = Step(body, reads, {f"output{index}": tensor for index, tensor in enumerate(operator.outputs)})
    if not padded and all(len(copy.starts) == 1 and not copy.nest.sizes for copy in copies):
        for copy in copies:
            target_offset, source_offset = (fill.itemsize * start for start in copy.starts[0].tolist())
            ends = sources[copy.source], operator.outputs[copy.target]
            step.moves.append(Move(ends[0], ends[1], copy.run * fill.itemsize, source_offset, target_offset))
    return step


def _loops_through(offsets: np.ndarray) -> tuple[Nest, int, np.ndarray]:
    """Peels off loops from the innermost, for as long as all their rounds step alike."""
    nest = Nest([], [])
    while len(offsets) > 1:
        steps = np.diff(offsets, axis=0)
        breaks = np.flatnonzero((steps != steps[0]).any(axis=1)) + 1
        size = int(np.gcd.reduce(breaks, initial=len(offsets)))
        if size == 1:
            break
        nest.sizes.insert(0, size)
        nest.strides.insert(0, tuple(steps[0].tolist()))
        offsets = offsets[::size]
    run = 1
    if nest.sizes and nest.strides[-1] == (1, 1):
        run = nest.sizes.pop()
        nest.strides.pop()
    return nest, run, offsets.astype(np.uint16 if offsets.max() < 2**16 else np.int32)
