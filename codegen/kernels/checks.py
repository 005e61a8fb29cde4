"""Checks that many kernels share."""

from codegen.graph import Shape, Tensor, UnsupportedError, require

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
