"""A transposed convolution is an ordinary one that makes a block of output pixels for each input pixel."""

from dataclasses import replace

import numpy as np
from tflite import Padding

from codegen.graph import Operator, Tensor, require
from codegen.kernels.checks import settle_shape
from codegen.kernels.window import Axis
from codegen.step import Expansion, Target

MAX_BLOCK_PIXELS = 256


def transposed_convolution(operator: Operator, target: Target) -> Expansion:
    weights, source, bias, output = operator.input(1), operator.input(2), operator.optional_input(3), operator.output
    settle_shape(output, operator.input(0).values.reshape(4).tolist())
    require(len(source.shape) == len(output.shape) == weights.values.ndim == 4, "it needs 4D tensors")
    strides = [operator.options["StrideH"], operator.options["StrideW"]]
    require(min(strides) > 0 and strides[0] * strides[1] <= MAX_BLOCK_PIXELS, "its strides are out of range")
    taps, paddings, crops, blocks = [], [], [], []
    for size, result, extent, stride in zip(
        source.shape[1:3], output.shape[1:3], weights.shape[1:3], strides, strict=True
    ):
        skipped = Axis.sliding(result, extent, stride, 1, operator.options["Padding"]).padding
        first_block, last_block = skipped // stride, (skipped + result - 1) // stride
        taps.append(-(-extent // stride))
        paddings.append((taps[-1] - 1 - first_block, max(0, last_block - size + 1)))
        crops.append(skipped % stride)
        blocks.append(max(last_block + 1, size) - first_block)
    channels, _, _, depth = weights.shape
    widths = [
        (0, count * stride - kernel) for count, stride, kernel in zip(taps, strides, weights.shape[1:3], strict=True)
    ]
    phases = np.pad(weights.values, ((0, 0), *widths, (0, 0))).reshape(
        channels, taps[0], strides[0], taps[1], strides[1], depth
    )
    kernel = phases[:, ::-1, :, ::-1].transpose(2, 4, 0, 1, 3, 5).reshape(-1, *taps, depth)

    def for_each_phase(tensor: Tensor, data: np.ndarray) -> Tensor:
        copies = len(kernel) // channels if len(tensor.scales) > 1 else 1
        return replace(tensor, shape=data.shape, data=data, scales=np.tile(tensor.scales, copies))

    inputs = [
        source,
        for_each_phase(weights, kernel),
        bias and for_each_phase(bias, np.resize(bias.values, len(kernel))),
    ]
    mosaic = replace(output, shape=(source.shape[0], *blocks, len(kernel)))
    options = operator.options | {"StrideH": 1, "StrideW": 1, "Padding": Padding.VALID, "ExplicitPadding": paddings}
    return Expansion(
        [
            Operator("CONV_2D", inputs, [mosaic], options),
            Operator("DEPTH_TO_CROPPED_SPACE", [mosaic], [output], {"Blocks": strides, "Crops": crops}),
        ]
    )


KERNELS = {"TRANSPOSE_CONV": transposed_convolution}
