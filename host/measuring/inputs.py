"""Inputs for a model: the user's own, or random ones."""

from pathlib import Path

import numpy as np

from codegen.fixed_point import quantised
from codegen.graph import Graph, Tensor
from host.records.errors import InputError


def random_inputs(graph: Graph) -> list[np.ndarray]:
    random, inputs = np.random.default_rng(0), []
    for tensor in graph.inputs:
        if tensor.dtype.kind in "iu" and len(tensor.scales):
            span = np.iinfo(tensor.dtype)
            inputs.append(random.integers(span.min, span.max, tensor.shape, tensor.dtype, endpoint=True))
        else:  # plain integers may be indices, for which 0 is always valid
            inputs.append(np.asarray(random.normal(size=tensor.shape) * (tensor.dtype.kind == "f"), tensor.dtype))
    return inputs


def read_inputs(paths: list[Path], graph: Graph) -> list[np.ndarray]:
    if len(paths) != len(graph.inputs):
        raise InputError(f"the model has {len(graph.inputs)} inputs, but --input was given {len(paths)} times")
    return [_read_input(path, tensor) for path, tensor in zip(paths, graph.inputs, strict=True)]


def _read_input(path: Path, tensor: Tensor) -> np.ndarray:
    """Integers are the tensor's own codes. Floating-point values are quantised."""
    try:
        values: np.ndarray = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy file of numbers") from error
    if values.dtype.kind not in "biuf" or values.squeeze().shape != tuple(n for n in tensor.shape if n != 1):
        raise InputError(
            f"{path} holds {values.dtype} {values.shape}, and the model takes {tensor.dtype} {tensor.shape}"
        )
    if tensor.dtype.kind in "iu":
        span = np.iinfo(tensor.dtype)
        if values.dtype.kind == "f" and len(tensor.scales):
            values = quantised(values, tensor)
        if not np.all((span.min <= values) & (values <= span.max)):
            raise InputError(f"{path} has values that {tensor.dtype} cannot hold")
    return np.array(values, tensor.dtype).reshape(tensor.shape)
