"""Writes a network and its weights as an int8 graph, following TensorFlow Lite's quantisation specification."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tflite import ActivationFunctionType, Padding

from codegen.building import Chain, floats, integers, like
from codegen.graph import Graph, Tensor
from host.space.network import EPSILON, SLIDING_KINDS, Layer, Network

MAX_BIAS = 2**24  # a larger one means that the channel's weights hardly matter, so their scale may grow
MIN_RANGE = 1e-3
OPERATORS = {
    "reshape": "RESHAPE",
    "convolution": "CONV_2D",
    "depthwise": "DEPTHWISE_CONV_2D",
    "dense": "FULLY_CONNECTED",
    "max_pool": "MAX_POOL_2D",
    "average_pool": "AVERAGE_POOL_2D",
    "mean": "MEAN",
    "maximum": "REDUCE_MAX",
    "add": "ADD",
}
KEEP_THEIR_UNITS = ("reshape", "maximum", "max_pool", "average_pool")


@dataclass(frozen=True, kw_only=True)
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
    features = network.front_end.graph.outputs[0]
    scale, zero_point = (0.03, -20) if network.front_end.has_free_units else (features.scale, features.zero_point)
    return Parameters(weights=weights, ranges=ranges, input_scale=scale, input_zero_point=zero_point)


def quantised_chain(network: Network, parameters: Parameters, *, front_end: bool, layers: int | None = None) -> Chain:
    """The first `layers`, or all. Without `front_end`, the chain takes the front end's int8 codes."""
    front = network.front_end.graph
    features = Tensor.quantised(front.outputs[0].shape, np.int8, parameters.input_scale, parameters.input_zero_point)
    chain = Chain(front.inputs[0] if front_end else features)
    if front_end:
        chain.operators += front.operators[:-1]
        chain.append(replace(front.operators[-1], outputs=[features]))
    tensors = [features]
    for index, layer in enumerate(network.layers[1:layers], start=1):
        chain.last = tensors[layer.sources[0]]
        others = [tensors[source] for source in layer.sources[1:]]
        if layer.kind not in ("reshape", "dense", "dropout"):
            chain.reshape(1, *network.layers[layer.sources[0]].shape)
        if network.is_causal and layer.kind in SLIDING_KINDS:
            _append_causal_padding(chain, layer)
        if layer.kind == "standardise":
            _append_standardising(chain, parameters.ranges[index])
        elif layer.kind != "dropout":
            padding = Padding.VALID if network.is_causal else Padding.SAME
            _append_layer(chain, layer, others, padding, parameters.ranges[index], parameters.weights.get(index))
        tensors.append(chain.last)
    return chain


def stored_weights(graph: Graph, network: Network) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Reads back what `quantised_chain` wrote, without a last layer in floating point."""
    weighted = [index for index, layer in enumerate(network.layers) if network.weight_shape(layer)]
    kinds = {OPERATORS[network.layers[index].kind] for index in weighted}
    operators = [each for each in graph.operators if each.kind in kinds and each.input().dtype == np.int8]
    weights = {}
    for index, operator in zip(weighted, operators, strict=False):
        layer, codes, bias = network.layers[index], operator.input(1), operator.input(2)
        if operator.kind != OPERATORS[layer.kind]:
            break  # other shapes of data have given the network another shortcut
        if layer.kind == "dense":
            kernel = codes.values.T[None, None]
        else:
            kernel = codes.values.transpose((1, 2, 3, 0) if layer.kind == "convolution" else (1, 2, 0, 3))
        weights[index] = (kernel * codes.scales).astype(np.float32), (bias.values * bias.scales).astype(np.float32)
    return weights


def _append_causal_padding(chain: Chain, layer: Layer) -> None:
    past, sides = layer.causal_padding(chain.last.shape[2])
    _, rows, frequencies, channels = chain.with_history(past).shape
    if any(sides):
        widths = integers([(0, 0), (0, 0), sides, (0, 0)])
        chain.add("PAD", widths, output=(1, rows, frequencies + sum(sides), channels))


def _append_standardising(chain: Chain, span: tuple[float, float]) -> None:
    """In floating point, as eight bits cannot hold the variances of all channels and examples."""
    shape, axes = chain.last.shape, integers([1, 2])
    values = chain.add("DEQUANTIZE", output=Tensor(shape, np.dtype(np.float32)))
    mean = chain.add("MEAN", axes, output=(1, 1, 1, shape[3]), KeepDims=True)
    chain.last = values
    centred = chain.add("SUB", mean)
    chain.add("MUL", centred)
    chain.add("MEAN", axes, output=mean.shape, KeepDims=True)
    chain.add("ADD", floats(EPSILON))
    gain = chain.add("RSQRT")
    chain.last = centred
    chain.add("MUL", gain)
    chain.add("QUANTIZE", output=_activation_tensor(shape, *span))


def _activation_tensor(shape: tuple[int, ...], low: float, high: float) -> Tensor:
    low, high = min(low, 0.0), max(high, MIN_RANGE)
    scale = (high - low) / 255
    return Tensor.quantised(shape, np.int8, scale, round(-128 - low / scale))


def _append_layer(
    chain: Chain, layer: Layer, others: list[Tensor], padding: int, span: tuple[float, float], weights: Any
) -> None:
    shape = (1, layer.shape[2]) if layer.kind == "dense" else (1, *layer.shape)
    output = like(chain.last, shape) if layer.kind in KEEP_THEIR_UNITS else _activation_tensor(shape, *span)
    options: dict[str, Any] = {}
    if layer.kind == "reshape":
        others = [integers(shape)]
    elif layer.kind in ("mean", "maximum"):
        others = [integers([1, 2])]
        options["KeepDims"] = True
    else:
        options["FusedActivationFunction"] = ActivationFunctionType.RELU if layer.relu else ActivationFunctionType.NONE
    if layer.kind in SLIDING_KINDS:
        options |= {"Padding": padding, "StrideH": layer.stride[0], "StrideW": layer.stride[1]}
        if weights:
            options |= {"DilationHFactor": layer.dilation[0], "DilationWFactor": layer.dilation[1]}
        else:
            options |= {"FilterHeight": layer.kernel[0], "FilterWidth": layer.kernel[1]}
    if layer.kind == "depthwise":
        options["DepthMultiplier"] = 1
    if weights:
        others = _weight_tensors(layer, weights[0], weights[1], chain.last.scale, output.scale)
    chain.add(OPERATORS[layer.kind], *others, output=output, **options)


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
