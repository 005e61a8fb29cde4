"""A model as plain data: tensors, and the operators between them in the order they run."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from codegen.metadata import Metadata

Shape = tuple[int, ...]
MAX_TENSOR_BYTES = 64 << 20
RESOURCE = "resource"  # the type of a variable's handle


class ModelError(Exception):
    """A model that is damaged, too large, or cannot run."""


class UnsupportedError(ModelError):
    """The file is sound, but the compiler has no kernel for something in it."""


class EndlessLoopError(ModelError):
    """A WHILE that has not ended after more work than any board is given time for."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ModelError(problem)


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: np.dtype
    scales: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    zero_points: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    quantised_axis: int = 0
    data: np.ndarray | None = None
    name: str = ""
    is_variable: bool = False
    initial: np.ndarray | None = None  # what a variable holds at the start, if not zero
    foreign_type: str = ""  # one that NumPy lacks, such as "string" or "resource"
    was_int4: bool = False  # in the file; here its values are int8
    was_outside: bool = False  # its data lay after the file's tables
    has_free_sizes: bool = False  # then `shape` is a guess until its operator has been lowered
    is_pruned: bool = False  # the device holds only some of its channels, rows or columns

    @classmethod
    def constant(cls, data: np.ndarray) -> Tensor:
        return cls(data.shape, data.dtype, data=data)

    @classmethod
    def quantised(
        cls, shape: Shape, dtype: Any, scale: Any, zero_point: int = 0, axis: int = 0, data: Any = None
    ) -> Tensor:
        scales = np.atleast_1d(scale).astype(np.float32)
        return cls(shape, np.dtype(dtype), scales, np.full(len(scales), zero_point), axis, data)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def scale(self) -> float:
        require(len(self.scales) == 1, "a tensor needs exactly one quantisation scale")
        return float(self.scales[0])

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0]) if len(self.zero_points) else 0

    @property
    def values(self) -> np.ndarray:
        if self.data is None:
            raise ModelError("an input that must be constant is computed at run time")
        return self.data


@dataclass(eq=False)
class Operator:
    kind: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)  # named as in the schema: "StrideW"
    options_table: str = ""  # "Conv2DOptions"
    intermediates: list[Tensor] = field(default_factory=list)
    subgraphs: dict[str, Graph] = field(default_factory=dict)  # by the option that numbers each in a file

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int = 0) -> Tensor:
        tensor = self.optional_input(index)
        if tensor is None:
            raise ModelError(f"input {index} is missing")
        return tensor

    @property
    def output(self) -> Tensor:
        require(len(self.outputs) == 1, "exactly one output is expected")
        return self.outputs[0]

    @property
    def multiply_adds(self) -> int:
        if self.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM":
            return 4 * self.output.size * (self.input().shape[-1] + self.output.shape[-1])
        if self.kind == "TRANSPOSE_CONV":
            return self.input(2).size * self.input(1).size // self.input(1).shape[-1]
        channel_axis = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": -1, "FULLY_CONNECTED": 0}.get(self.kind)
        if channel_axis is None:
            return 0
        return self.output.size * self.input(1).size // self.input(1).shape[channel_axis]


@dataclass
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]
    metadata: Metadata = field(default_factory=Metadata)

    @property
    def all_operators(self) -> list[Operator]:
        """With those of the graphs that it calls."""
        called = (graph for operator in self.operators for graph in operator.subgraphs.values())
        return [*self.operators, *(operator for graph in called for operator in graph.all_operators)]
