"""Builds a chain of operators, each fed by the one before."""

from typing import Any

import numpy as np

from codegen.graph import RESOURCE, Graph, Operator, Shape, Tensor, require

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
    "STRIDED_SLICE": "StridedSliceOptions",
}


def floats(values: Any) -> Tensor:
    return Tensor.constant(np.array(values, np.float32, ndmin=1))


def integers(values: Any) -> Tensor:
    return Tensor.constant(np.array(values, np.int32))


def like(tensor: Tensor, shape: Shape) -> Tensor:
    """Of the same type and units."""
    return Tensor(shape, tensor.dtype, tensor.scales, tensor.zero_points)


def variable_handle(name: str) -> Operator:
    handle = Tensor((), np.dtype(np.uint8), foreign_type=RESOURCE)
    return Operator("VAR_HANDLE", [], [handle], {"Container": b"", "SharedName": name.encode()}, "VarHandleOptions")


def last_rows(source: Tensor, rows: int) -> Operator:
    """The end of `source` along axis 1."""
    rank = len(source.shape)
    begin = [0, source.shape[1] - rows] + [0] * (rank - 2)
    bounds = [integers(begin), integers(source.shape), integers([1] * rank)]
    output = like(source, (1, rows, *source.shape[2:]))
    return Operator("STRIDED_SLICE", [source, *bounds], [output], {}, "StridedSliceOptions")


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

    def with_history(self, rows: int) -> Tensor:
        """Puts the `rows` that came before in front of `last`, along axis 1. At first they hold the zero point."""
        new = self.last
        require(len(new.shape) >= 2 and new.shape[0] == 1, f"a history needs the shape (1, rows, ...), not {new.shape}")
        require(rows >= 0, f"a history cannot have {rows} rows")
        if rows == 0:
            return new
        past, joined = like(new, (1, rows, *new.shape[2:])), like(new, (1, rows + new.shape[1], *new.shape[2:]))
        handle, kept = variable_handle(self._new_variable(past)), last_rows(joined, rows)
        self.operators += [
            handle,
            Operator("READ_VARIABLE", [handle.output], [past]),
            Operator("CONCATENATION", [past, new], [joined], {"Axis": 1}, "ConcatenationOptions"),
            kept,
            Operator("ASSIGN_VARIABLE", [handle.output, kept.output], []),
        ]
        self.last = joined
        return joined

    def _new_variable(self, example: Tensor) -> str:
        """Has the model's first call fill a variable like `example` with the zero point. Returns its name."""
        if not self.operators or self.operators[0].kind != "CALL_ONCE":
            subgraphs = {"InitSubgraphIndex": Graph([], [], [])}
            self.operators.insert(0, Operator("CALL_ONCE", [], [], {}, "CallOnceOptions", subgraphs=subgraphs))
        start = self.operators[0].subgraphs["InitSubgraphIndex"]
        name = f"history{sum(operator.kind == 'VAR_HANDLE' for operator in start.operators)}"
        handle, initial = variable_handle(name), like(example, example.shape)
        initial.data = np.full(example.shape, example.zero_point, example.dtype)
        start.operators += [handle, Operator("ASSIGN_VARIABLE", [handle.output, initial], [])]
        return name

    def graph(self) -> Graph:
        return Graph([self.input], [self.last], self.operators)
