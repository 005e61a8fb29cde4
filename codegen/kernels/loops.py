"""Loop nests over strided views of tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from codegen.graph import Shape

Strides = Sequence[int]  # in elements


def dense_strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def broadcast_strides(shape: Shape, rank: int) -> list[int]:
    padded = (1,) * (rank - len(shape)) + shape
    return [stride * (size > 1) for size, stride in zip(padded, dense_strides(padded), strict=True)]


@dataclass(frozen=True)
class Nest:
    """The fewest loops that walk several views in step."""

    sizes: list[int]
    strides: list[tuple[int, ...]]  # for each loop, a stride for each view
    counter: str = "i"

    @classmethod
    def over(cls, shape: Sequence[int], *views: Strides, counter: str = "i") -> Nest:
        nest = cls([], [], counter)
        for size, *strides in zip(shape, *views, strict=True):
            if size == 1:
                continue
            if nest.sizes and nest.strides[-1] == tuple(size * stride for stride in strides):
                size *= nest.sizes.pop()
                nest.strides.pop()
            nest.sizes.append(size)
            nest.strides.append(tuple(strides))
        return nest

    def index(self, view: int) -> str:
        terms = [f"{self.counter}{loop} * {s[view]}" for loop, s in enumerate(self.strides) if s[view]]
        return " + ".join(terms) or "0"
