"""The network of a searched model as ordinary Keras layers in floating point. Importing this loads TensorFlow."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tflite import ActivationFunctionType, Padding

from codegen.graph import Graph, Operator, Tensor, require

Value = Any  # a Keras tensor
# A stream's layers get their past from the sequence itself.
STATE_KINDS = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "STRIDED_SLICE", "ASSIGN_VARIABLE")
# These only move values, apart from the softmax, whose rounding would spoil a loss.
UNROUNDED_KINDS = ("QUANTIZE", "RESHAPE", "CONCATENATION", "PAD", "MAX_POOL_2D", "REDUCE_MAX", "SOFTMAX")
LEAST_VARIANCE = 1e-12


def keras_file(network: Graph, name: str, *, is_stream: bool) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        keras_model(network, name, is_stream=is_stream).save(path)
        return path.read_bytes()


def keras_model(network: Graph, name: str, *, is_stream: bool) -> keras.Model:
    """The model of a stream takes a whole recording, of any length."""
    running = [operator for operator in network.operators if operator.kind not in STATE_KINDS]
    unknown = sorted({operator.kind for operator in running} - set(LAYERS))
    require(not unknown, f"there is no Keras layer for {', '.join(unknown)}")
    source = network.inputs[0]
    features = keras.Input((None if is_stream else source.shape[1], *source.shape[2:]), name="features")
    values = {source: features}
    for operator in running:
        value = LAYERS[operator.kind](operator, *(values[tensor] for tensor in operator.inputs if tensor in values))
        values[operator.output] = _rounded(operator, _activated(operator, value))
    return keras.Model(features, values[network.outputs[0]], name=name)


def _activated(operator: Operator, value: Value) -> Value:
    activation = operator.options.get("FusedActivationFunction", ActivationFunctionType.NONE)
    if activation == ActivationFunctionType.NONE:
        return value
    require(activation == ActivationFunctionType.RELU, "it has another activation than ReLU")
    return keras.layers.ReLU()(value)


def _rounded(operator: Operator, value: Value) -> Value:
    """To the device's 256 steps, without which about one answer in a hundred differs. Gradients pass through."""
    codes = operator.output
    if codes.dtype != np.int8 or operator.kind in UNROUNDED_KINDS:
        return value
    low, high = ((limit - codes.zero_point) * codes.scale for limit in (-128, 127))
    return keras.quantizers.fake_quant_with_min_max_vars(value, low, high)


def _real_values(tensor: Tensor) -> np.ndarray:
    if not len(tensor.scales):
        return tensor.values
    shape = [-1 if axis == tensor.quantised_axis else 1 for axis in range(len(tensor.shape))]
    return (tensor.values - tensor.zero_points.reshape(shape)) * tensor.scales.reshape(shape)


def _weighted(layer: keras.Layer, operator: Operator, value: Value, axes: tuple[int, ...]) -> Value:
    """`axes` turns the file's kernel into Keras's."""
    result, bias = layer(value), operator.optional_input(2)
    layer.kernel.assign(_real_values(operator.input(1)).transpose(axes))
    if bias is not None:
        layer.bias.assign(_real_values(bias))
    return result


def _sliding(operator: Operator) -> dict[str, Any]:
    options = operator.options
    strides = (options["StrideH"], options["StrideW"])
    if operator.kind == "DEPTHWISE_CONV_2D" and operator.input().shape[2] == 1:
        strides = (strides[0], strides[0])  # TensorFlow takes only equal ones, and one column has no second step
    settings = {"strides": strides, "padding": "same" if options["Padding"] == Padding.SAME else "valid"}
    if "FilterHeight" in options:
        return settings | {"pool_size": (options["FilterHeight"], options["FilterWidth"])}
    dilations = (options.get("DilationHFactor", 1), options.get("DilationWFactor", 1))
    return settings | {"kernel_size": operator.input(1).shape[1:3], "dilation_rate": dilations}


def _convolution(operator: Operator, value: Value) -> Value:
    layer = keras.layers.Conv2D(operator.output.shape[-1], **_sliding(operator))
    return _weighted(layer, operator, value, (1, 2, 3, 0))


def _depthwise(operator: Operator, value: Value) -> Value:
    return _weighted(keras.layers.DepthwiseConv2D(**_sliding(operator)), operator, value, (1, 2, 3, 0))


def _dense(operator: Operator, value: Value) -> Value:
    if len(value.shape) > 2:
        value = keras.layers.Flatten()(value)
    return _weighted(keras.layers.Dense(operator.output.size), operator, value, (1, 0))


def _reshape(operator: Operator, value: Value) -> Value:
    _, first, *others = operator.output.shape
    return keras.layers.Reshape((-1 if value.shape[1] is None else first, *others))(value)


def _add(operator: Operator, *values: Value) -> Value:
    if len(values) == 1:
        return keras.layers.Rescaling(1.0, offset=operator.input(1).values.item())(values[0])
    return keras.layers.Add()(values)


def _history(operator: Operator, value: Value) -> Value:
    """A stream starts with zeros as its past."""
    return keras.layers.ZeroPadding2D(((operator.input(0).shape[1], 0), (0, 0)))(value)


def _pad(operator: Operator, value: Value) -> Value:
    return keras.layers.ZeroPadding2D(operator.input(1).values[1:3].tolist())(value)


def _inverse_root(operator: Operator, value: Value) -> Value:
    """Models of format 1 take it in int8, where the rounding stands in for a least variance."""
    if operator.output.dtype == np.int8:
        value = keras.layers.Rescaling(1.0, offset=LEAST_VARIANCE)(value)
    return keras.ops.rsqrt(value)


LAYERS: dict[str, Callable[..., Value]] = {
    "QUANTIZE": lambda _, value: value,
    "DEQUANTIZE": lambda _, value: value,
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _depthwise,
    "FULLY_CONNECTED": _dense,
    "RESHAPE": _reshape,
    "ADD": _add,
    "SUB": lambda _, *values: keras.layers.Subtract()(values),
    "MUL": lambda _, *values: keras.layers.Multiply()(values),
    "RSQRT": _inverse_root,
    "CONCATENATION": _history,
    "PAD": _pad,
    "MAX_POOL_2D": lambda operator, value: keras.layers.MaxPooling2D(**_sliding(operator))(value),
    "AVERAGE_POOL_2D": lambda operator, value: keras.layers.AveragePooling2D(**_sliding(operator))(value),
    "MEAN": lambda _, value: keras.layers.GlobalAveragePooling2D(keepdims=True)(value),
    "REDUCE_MAX": lambda _, value: keras.layers.GlobalMaxPooling2D(keepdims=True)(value),
    "SOFTMAX": lambda _, value: keras.layers.Activation("softmax")(value),
}
