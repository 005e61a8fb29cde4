"""Writes a network and its weights as an int8 graph, following TensorFlow Lite's quantisation specification."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from tflite import ActivationFunctionType, Padding

from codegen.graph import Graph, Operator, Tensor
from host.data.dataset import Dataset
from host.space.network import Layer, Network

MAX_BIAS = 2**24  # a larger one means that the channel's weights hardly matter, so their scale may grow
MIN_RANGE = 1e-3


@dataclass(frozen=True)
class Parameters:
    """By layer index. Batch normalisation is folded in."""

    weights: dict[int, tuple[np.ndarray, np.ndarray]]  # kernel (height, width, inputs, outputs) and bias
    ranges: dict[int, tuple[float, float]]  # of the activations
    input_scale: float
    input_zero_point: int


def untrained_parameters(network: Network) -> Parameters:
    """Good enough to measure: time, energy and memory hardly depend on the values."""
    random = np.random.default_rng(0)
    shapes = {i: shape for i, layer in enumerate(network.layers) if (shape := network.weight_shape(layer))}
    weights = {
        i: (random.normal(size=s) / np.sqrt(np.prod(s[:3])), random.normal(size=s[3])) for i, s in shapes.items()
    }
    ranges = {
        i: (0.0 if layer.relu else -random.uniform(4, 8), random.uniform(4, 8))
        for i, layer in enumerate(network.layers)
    }
    return Parameters(weights, ranges, 0.03, -20)


def quantised_graph(network: Network, parameters: Parameters, dataset: Dataset, *, front_end: bool = True) -> Graph:
    """Without `front_end`, the graph takes the front end's int8 codes."""
    features = Tensor.quantised(
        (1, *network.layers[0].shape), np.int8, parameters.input_scale, parameters.input_zero_point
    )
    operators = [network.front_end.operator(network.input_samples, features)] if front_end else []
    tensors = [features]
    for index, layer in enumerate(network.layers[1:], start=1):
        sources = [tensors[source] for source in layer.sources]
        shape = (1, layer.shape[2]) if layer.kind in ("dense", "mean", "maximum") else (1, *layer.shape)
        if layer.kind in ("reshape", "maximum"):
            output = Tensor.quantised(shape, np.int8, sources[0].scale, sources[0].zero_point)
        else:
            output = _activation_tensor(shape, *parameters.ranges[index])
        if layer.kind not in ("reshape", "dense") and len(sources[0].shape) == 2:
            image = Tensor.quantised((1, 1, *sources[0].shape), np.int8, sources[0].scale, sources[0].zero_point)
            operators.append(_reshape(sources[0], image))
            sources[0] = image
        operators.append(_operator(layer, sources, output, parameters.weights.get(index)))
        tensors.append(output)
    scores = Tensor.quantised((1, len(dataset.labels)), np.int8, 1 / 256, -128)
    operators.append(Operator("SOFTMAX", [tensors[-1]], [scores], {"Beta": 1.0}, "SoftmaxOptions"))
    return Graph(
        [operators[0].input()], [scores], operators, dataset.labels, network.front_end.sample_rate, dataset.fingerprint
    )


def _activation_tensor(shape: tuple[int, ...], low: float, high: float) -> Tensor:
    low, high = min(low, 0.0), max(high, MIN_RANGE)
    scale = (high - low) / 255
    return Tensor.quantised(shape, np.int8, scale, round(-128 - low / scale))


def _reshape(source: Tensor, output: Tensor) -> Operator:
    return Operator("RESHAPE", [source, Tensor.constant(np.array(output.shape, np.int32))], [output])


def _operator(layer: Layer, sources: list[Tensor], output: Tensor, weights: Any) -> Operator:
    activation = ActivationFunctionType.RELU if layer.relu else ActivationFunctionType.NONE
    options: dict[str, Any] = {"FusedActivationFunction": activation}
    if layer.kind == "reshape":
        return _reshape(sources[0], output)
    if layer.kind == "add":
        return Operator("ADD", [*sources], [output], options, "AddOptions")
    if layer.kind in ("mean", "maximum"):
        inputs: list[Tensor | None] = [sources[0], Tensor.constant(np.array([1, 2], np.int32))]
        kind = "MEAN" if layer.kind == "mean" else "REDUCE_MAX"
        return Operator(kind, inputs, [output], {"KeepDims": False}, "ReducerOptions")
    inputs = [sources[0], *_weight_tensors(layer, weights[0], weights[1], sources[0].scale, output.scale)]
    if layer.kind == "dense":
        return Operator("FULLY_CONNECTED", inputs, [output], options, "FullyConnectedOptions")
    options["Padding"] = Padding.SAME
    for axis, stride, dilation in zip("HW", layer.stride, layer.dilation, strict=True):
        options |= {f"Stride{axis}": stride, f"Dilation{axis}Factor": dilation}
    if layer.kind == "convolution":
        return Operator("CONV_2D", inputs, [output], options, "Conv2DOptions")
    return Operator("DEPTHWISE_CONV_2D", inputs, [output], options | {"DepthMultiplier": 1}, "DepthwiseConv2DOptions")


def _weight_tensors(
    layer: Layer, kernel: np.ndarray, bias: np.ndarray, input_scale: float, output_scale: float
) -> list[Tensor]:
    # The floor keeps dying channels within the range that the fastest kernels handle.
    floor = np.maximum(np.abs(bias) / MAX_BIAS, output_scale * 2.0**-20) / input_scale
    scales = np.maximum(np.abs(kernel).max(axis=(0, 1, 2)) / 127, floor).astype(np.float32)
    if layer.kind == "dense":  # older runtimes take only one scale here
        scales = scales.max(keepdims=True)
    codes = np.rint(kernel / scales).astype(np.int8)
    if layer.kind != "depthwise":
        codes = codes.transpose(3, 0, 1, 2) if layer.kind == "convolution" else codes[0, 0].T
    else:
        codes = codes.transpose(2, 0, 1, 3)
    bias_scales = scales * np.float32(input_scale)
    return [
        Tensor.quantised(codes.shape, np.int8, scales, axis=3 if layer.kind == "depthwise" else 0, data=codes),
        Tensor.quantised(bias.shape, np.int32, bias_scales, data=np.rint(bias / bias_scales).astype(np.int32)),
    ]
