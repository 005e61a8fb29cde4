"""Arithmetic on shapes, which converters leave in a model whose batch size is free."""

from collections.abc import Callable
from typing import Any

import numpy as np

from codegen.graph import Operator
from codegen.kernels.checks import settle_shape
from codegen.step import Folded, Target

INTEGER_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "REDUCE_PROD": lambda x, axes: np.prod(x, tuple(axes.ravel())),
    "CAST": lambda x: x,
}


def fold_integers(operator: Operator) -> Folded | None:
    operands = [tensor for tensor in operator.inputs if tensor is not None]
    is_plain = all(t.data is not None and t.dtype.kind == "i" and not len(t.scales) for t in operands)
    if operator.kind not in INTEGER_ARITHMETIC or not is_plain:
        return None
    if operator.kind != "REDUCE_PROD":
        settle_shape(operator.output, np.broadcast_shapes(*(tensor.shape for tensor in operands)))
    return Folded([np.asarray(INTEGER_ARITHMETIC[operator.kind](*(tensor.values for tensor in operands)))])


def shape(operator: Operator, target: Target) -> Folded:
    return Folded([np.array(operator.input().shape)])


def zeros_like(operator: Operator, target: Target) -> Folded:
    settle_shape(operator.output, operator.input().shape)
    return Folded([np.zeros(operator.output.shape, operator.output.dtype)])


def broadcast_shapes(operator: Operator, target: Target) -> Folded:
    return Folded([np.array(np.broadcast_shapes(*(operator.input(index).values.tolist() for index in range(2))))])


KERNELS = {"SHAPE": shape, "BROADCAST_ARGS": broadcast_shapes, "ZEROS_LIKE": zeros_like}
