"""Untrained detectors that take sound as it arrives, for counting cycles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tflite import ActivationFunctionType as Activation
from tflite import Padding

from benchmarks.model_builder import ModelBuilder
from codegen.audio_front_end import AudioFrontEnd
from codegen.graph import Graph, Tensor

SAMPLE_RATE_HZ = 16000
HOP_SAMPLES = 320
DIFFERENCE = (-1, 1)
DECIMATION = (2, 5, -3, -22, -42, -26, 26, 42, 22, 3, -5, -2)
DEPTHWISE_TAPS = (3, 5, 7, 9, 11)


def sample_filter(
    builder: ModelBuilder, source: Tensor, taps: Sequence[int], stride: int, shift: int, bias_type: Any = np.int64
) -> Tensor:
    """Integer taps along one channel of int16 samples, divided by 2**shift."""
    shape = (1, len(taps), 1, 1)
    inputs = [source, Tensor.quantised(shape, np.int8, 2.0**-shift, data=np.array(taps, np.int8).reshape(shape))]
    if bias_type:
        inputs.append(Tensor.quantised((1,), bias_type, source.scale * 2.0**-shift, data=np.zeros(1, bias_type)))
    output = builder.tensor((1, (source.shape[1] - len(taps)) // stride + 1, 1, 1), like=source)
    return builder.add("CONV_2D", inputs, output, "Conv2D", StrideH=stride, StrideW=1, Padding=Padding.VALID)


def detector(steps: int, channels: int, *, decimates: bool, bands: int = 32) -> Graph:
    """A filter, log-mel bands, a convolution that halves the frame rate, and five causal separable layers."""
    builder, frames = ModelBuilder(0), 2 * steps
    builder.inputs.append(Tensor.quantised((1, frames * HOP_SAMPLES, 1, 1), np.int16, 2.0**-15))
    taps, stride, shift = (DECIMATION, 2, 7) if decimates else (DIFFERENCE, 1, 0)
    x = sample_filter(builder, builder.with_history(builder.inputs[0], len(taps) - stride), taps, stride, shift)
    front_end = AudioFrontEnd("log_mel", SAMPLE_RATE_HZ // stride, 512 // stride, HOP_SAMPLES // stride, bands)
    x = builder.with_history(builder.reshape(x, 1, x.size), front_end.window - front_end.hop)
    operator = front_end.operator(x.size, builder.tensor((1, frames, 1, bands)))
    operator.inputs[0] = x
    builder.operators.append(operator)
    x = builder.convolution(builder.with_history(operator.output, 2), channels, (4, 1), (2, 1), padding=Padding.VALID)
    for count in DEPTHWISE_TAPS:
        past = builder.with_history(x, count - 1)
        y = builder.convolution(
            past, channels, (count, 1), padding=Padding.VALID, activation=Activation.NONE, depthwise=True
        )
        x = builder.binary("ADD", x, builder.convolution(y, channels, (1, 1)))
    x = builder.convolution(x, 1, (1, 1), activation=Activation.NONE)
    builder.pool(builder.with_history(x, 3), "AVERAGE_POOL_2D", (4, 1), (1, 1), Padding.VALID)
    return builder.graph()
