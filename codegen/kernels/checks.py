"""Checks that many kernels share."""

import math
from collections.abc import Sequence

from codegen.graph import MAX_TENSOR_BYTES, Shape, Tensor, UnsupportedError, require

NUMBER_TYPES = ("int8", "int16", "float32")


def common_type(*tensors: Tensor, allowed: tuple[str, ...] = NUMBER_TYPES) -> str:
    names = sorted({tensor.dtype.name for tensor in tensors})
    require(len(names) == 1, f"it mixes {' and '.join(names)} tensors")
    if names[0] not in allowed:
        raise UnsupportedError(f"{names[0]} tensors are not supported here, only {', '.join(allowed)}")
    return names[0]


def require_shape(tensor: Tensor, shape: Shape) -> None:
    require(tensor.shape == shape, f"a tensor has the shape {tensor.shape} where {shape} is needed")


def require_size(tensor: Tensor, size: int) -> None:
    require(tensor.size == size, f"a tensor has {tensor.size} elements where {size} are needed")


def require_room(output: Tensor, size: int) -> None:
    """For use before anything of that size is made."""
    if not output.has_free_sizes:
        require_size(output, size)
    require(size * output.dtype.itemsize <= MAX_TENSOR_BYTES, f"its output is over {MAX_TENSOR_BYTES >> 20} MB")


def settle_shape(output: Tensor, shape: Sequence[int]) -> None:
    """A file gives 1 for every size that depends on a free batch dimension, also where that is wrong."""
    require_room(output, math.prod(shape))
    if output.has_free_sizes:
        require(min(shape, default=1) > 0, "its output would be empty")
        output.shape, output.has_free_sizes = tuple(map(int, shape)), False
