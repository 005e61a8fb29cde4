"""A transposed convolution is an ordinary one that makes a block of output pixels for each input pixel."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tflite import Padding

from codegen.graph import Operator, Tensor, require
from codegen.kernels.checks import settle_shape
from codegen.kernels.window import Axis
from codegen.step import Expansion, Target

MAX_BLOCK_PIXELS = 256


class _Phases(NamedTuple):
    """Along one axis: the ordinary convolution, and how much of its output to skip."""

    stride: int
    taps: int
    padding: tuple[int, int]
    blocks: int
    crop: int

    @classmethod
    def of(cls, size: int, output_size: int, kernel: int, stride: int, padding_mode: int) -> _Phases:
        skipped, taps = Axis.sliding(output_size, kernel, stride, 1, padding_mode).padding, -(-kernel // stride)
        first, end = skipped // stride, max(size, (skipped + output_size - 1) // stride + 1)
        return cls(stride, taps, (taps - 1 - first, end - size), end - first, skipped % stride)


def transposed_convolution(operator: Operator, target: Target) -> Expansion:
    weights, source, bias, output = operator.input(1), operator.input(2), operator.optional_input(3), operator.output
    settle_shape(output, operator.input(0).values.reshape(4).tolist())
    require(len(source.shape) == len(output.shape) == weights.values.ndim == 4, "it needs 4D tensors")
    options = operator.options
    y, x = (
        _Phases.of(source.shape[axis], output.shape[axis], weights.shape[axis], options[stride], options["Padding"])
        for axis, stride in ((1, "StrideH"), (2, "StrideW"))
    )
    require(y.stride * x.stride <= MAX_BLOCK_PIXELS, "its strides are too large")
    channels, height, width, depth = weights.shape
    padded = np.pad(weights.values, ((0, 0), (0, -height % y.stride), (0, -width % x.stride), (0, 0)))
    flipped = padded.reshape(channels, y.taps, y.stride, x.taps, x.stride, depth)[:, ::-1, :, ::-1]
    kernel = flipped.transpose(2, 4, 0, 1, 3, 5).reshape(-1, y.taps, x.taps, depth)

    def per_phase(tensor: Tensor, data: np.ndarray) -> Tensor:
        copies = y.stride * x.stride if len(tensor.scales) > 1 else 1
        return replace(tensor, shape=data.shape, data=data, scales=np.tile(tensor.scales, copies))

    inputs = [source, per_phase(weights, kernel), bias and per_phase(bias, np.resize(bias.values, len(kernel)))]
    mosaic = replace(output, shape=(source.shape[0], y.blocks, x.blocks, len(kernel)))
    plain = {"StrideH": 1, "StrideW": 1, "Padding": Padding.VALID, "ExplicitPadding": [y.padding, x.padding]}
    layout = {"Blocks": (y.stride, x.stride), "Crops": (y.crop, x.crop)}
    convolve = Operator("CONV_2D", inputs, [mosaic], options | plain)
    return Expansion([convolve, Operator("DEPTH_TO_CROPPED_SPACE", [mosaic], [output], layout)])


KERNELS = {"TRANSPOSE_CONV": transposed_convolution}
