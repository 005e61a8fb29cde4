"""Builds .tflite graphs with random weights, and with scales that keep their outputs varied."""

from typing import Any

import numpy as np
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from codegen.building import Chain
from codegen.graph import Graph, Operator, Shape, Tensor
from codegen.kernels.window import Axis

Pair = tuple[int, int]
BIAS_TYPES = {"int8": np.int32, "int16": np.int64}


class ModelBuilder:
    """Real values stay around -4 to 4, whatever the type."""

    def __init__(self, seed: int, dtype: str = "int8") -> None:
        self.random, self.dtype = np.random.default_rng(seed), np.dtype(dtype)
        self.inputs: list[Tensor] = []
        self.operators: list[Operator] = []

    def graph(self, *outputs: Tensor) -> Graph:
        return Graph(self.inputs, list(outputs) or self.operators[-1].outputs, self.operators)

    def tensor(self, shape: Shape, *, like: Tensor | None = None, rectified: bool = False) -> Tensor:
        shape = tuple(map(int, shape))
        if like is not None:
            return Tensor(shape, like.dtype, like.scales, like.zero_points)
        if self.dtype.kind == "f":
            return Tensor(shape, self.dtype)
        scale = self.random.uniform(5, 9) / 256**self.dtype.itemsize
        zero_point = 0 if self.dtype == np.int16 else -128 if rectified else int(self.random.integers(-40, 40))
        return Tensor.quantised(shape, self.dtype, scale, zero_point)

    def input(self, *shape: int) -> Tensor:
        self.inputs.append(self.tensor(shape))
        return self.inputs[-1]

    def constant(self, *shape: int) -> Tensor:
        tensor = self.tensor(shape)
        scale = 1 if self.dtype.kind == "f" else tensor.scale
        tensor.data = np.asarray(self.random.uniform(-1.5, 1.5, shape) / scale + tensor.zero_point).astype(self.dtype)
        return tensor

    def add(self, kind: str, inputs: list[Any], output: Tensor, table: str = "", **options: Any) -> Tensor:
        """Inputs that are not tensors become int32 constants."""
        tensors = [i if i is None or isinstance(i, Tensor) else Tensor.constant(np.array(i, np.int32)) for i in inputs]
        self.operators.append(Operator(kind, tensors, [output], options, table and f"{table}Options"))
        return output

    def weights(self, source: Tensor, shape: Shape, axis: int = 0, *, per_channel: bool = True) -> list[Tensor]:
        """A kernel and its bias."""
        channels = shape[axis]
        gain = 0.7 / np.sqrt(np.prod(shape) / channels)
        kernel, bias = self.random.normal(size=shape), self.random.normal(0, 0.3, channels)
        if source.dtype.kind == "f":
            return [Tensor.constant(values.astype(np.float32)) for values in (kernel * gain, bias)]
        scales = gain / 40 * self.random.uniform(0.5, 1.5, channels if per_channel else 1)
        codes = (kernel * 40).round().clip(-127, 127).astype(np.int8)
        bias_codes = (bias / scales / source.scale).round().astype(BIAS_TYPES[source.dtype.name])
        return [
            Tensor.quantised(shape, np.int8, scales, axis=axis, data=codes),
            Tensor.quantised((channels,), bias_codes.dtype, scales * source.scale, data=bias_codes),
        ]

    def convolution(
        self,
        source: Tensor,
        channels: int,
        kernel: Pair,
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
        padding: int = Padding.SAME,
        activation: int = Activation.RELU,
        groups: int = 1,
        depthwise: bool = False,
    ) -> Tensor:
        shape, options = _slide(source, kernel, stride, dilation, padding)
        options |= {
            "DilationHFactor": dilation[0],
            "DilationWFactor": dilation[1],
            "FusedActivationFunction": activation,
        }
        output = self.tensor((*shape, channels), rectified=activation == Activation.RELU and self.random.random() < 0.9)
        if depthwise:
            weights = self.weights(source, (1, *kernel, channels), axis=3)
            options["DepthMultiplier"] = channels // source.shape[3]
            return self.add("DEPTHWISE_CONV_2D", [source, *weights], output, "DepthwiseConv2D", **options)
        weights = self.weights(source, (channels, *kernel, source.shape[3] // groups))
        return self.add("CONV_2D", [source, *weights], output, "Conv2D", **options)

    def dense(self, source: Tensor, units: int, activation: int = Activation.NONE, per_channel: bool = False) -> Tensor:
        weights = self.weights(source, (units, source.shape[-1]), per_channel=per_channel)
        output = self.tensor((source.size // source.shape[-1], units), rectified=activation == Activation.RELU)
        return self.add(
            "FULLY_CONNECTED", [source, *weights], output, "FullyConnected", FusedActivationFunction=activation
        )

    def pool(self, source: Tensor, kind: str, kernel: Pair, stride: Pair, padding: int = Padding.SAME) -> Tensor:
        shape, options = _slide(source, kernel, stride, (1, 1), padding)
        output = self.tensor((*shape, source.shape[3]), like=source)
        return self.add(kind, [source], output, "Pool2D", FilterHeight=kernel[0], FilterWidth=kernel[1], **options)

    def binary(self, kind: str, a: Tensor, b: Tensor, activation: int = Activation.NONE) -> Tensor:
        output = self.tensor(np.broadcast_shapes(a.shape, b.shape), rectified=activation == Activation.RELU)
        return self.add(kind, [a, b], output, kind.title(), FusedActivationFunction=activation)

    def reduce(self, kind: str, source: Tensor, axes: list[int], keep: bool = False) -> Tensor:
        zeros = np.zeros(source.shape)
        shape = (zeros.sum(tuple(axes), keepdims=True) if keep else zeros.sum(tuple(axes))).shape
        output = self.tensor(shape, like=source if kind.startswith("REDUCE") else None)
        return self.add(kind, [source, axes], output, "Reducer", KeepDims=keep)

    def reshape(self, source: Tensor, *shape: int) -> Tensor:
        return self.add("RESHAPE", [source, shape], self.tensor(shape, like=source))

    def with_history(self, source: Tensor, rows: int) -> Tensor:
        chain = Chain(source)
        chain.operators = self.operators
        return chain.with_history(rows)

    def softmax(self, source: Tensor, beta: float = 1.0) -> Tensor:
        units = {"int8": (1 / 256, -128), "int16": (1 / 32768, 0)}.get(self.dtype.name)
        output = Tensor.quantised(source.shape, self.dtype, *units) if units else self.tensor(source.shape)
        return self.add("SOFTMAX", [source], output, "Softmax", Beta=beta)


def _slide(source: Tensor, kernel: Pair, stride: Pair, dilation: Pair, padding: int) -> tuple[Shape, dict[str, Any]]:
    sizes = [Axis.sliding(source.shape[1 + i], kernel[i], stride[i], dilation[i], padding).output_size for i in (0, 1)]
    return (source.shape[0], *sizes), {"StrideH": stride[0], "StrideW": stride[1], "Padding": padding}
