"""Builds a chain of operators, each fed by the one before."""

from typing import Any

import numpy as np

from codegen.graph import Graph, Operator, Shape, Tensor

OPTIONS_TABLES = {"ADD": "AddOptions", "SUB": "SubOptions", "MUL": "MulOptions", "DIV": "DivOptions"} | {
    "GATHER": "GatherOptions",
    "MEAN": "ReducerOptions",
    "REDUCE_MAX": "ReducerOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "SOFTMAX": "SoftmaxOptions",
}


def floats(values: Any) -> Tensor:
    return Tensor.constant(np.array(values, np.float32, ndmin=1))


def integers(values: Any) -> Tensor:
    return Tensor.constant(np.array(values, np.int32))


def like(tensor: Tensor, shape: Shape) -> Tensor:
    """Of the same type and units."""
    return Tensor(shape, tensor.dtype, tensor.scales, tensor.zero_points)


class Chain:
    def __init__(self, source: Tensor) -> None:
        self.input = self.last = source
        self.operators: list[Operator] = []

    def add(self, kind: str, *operands: Tensor, output: Tensor | Shape | None = None, **options: Any) -> Tensor:
        """An output that is only a shape, or not given, is otherwise like the input."""
        if not isinstance(output, Tensor):
            output = like(self.last, output or self.last.shape)
        return self.append(Operator(kind, [self.last, *operands], [output], options, OPTIONS_TABLES.get(kind, "")))

    def append(self, operator: Operator) -> Tensor:
        self.operators.append(operator)
        self.last = operator.output
        return self.last

    def reshape(self, *shape: int) -> Tensor:
        return self.last if shape == self.last.shape else self.add("RESHAPE", integers(shape), output=shape)

    def quantise(self, dtype: Any, scale: float, zero_point: int = 0) -> Tensor:
        return self.add("QUANTIZE", output=Tensor.quantised(self.last.shape, dtype, scale, zero_point))

    def graph(self) -> Graph:
        return Graph([self.input], [self.last], self.operators)
