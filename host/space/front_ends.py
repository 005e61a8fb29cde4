"""The genes that turn raw input into int8 features. A function's parameters are the settings of its gene."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from codegen.audio_front_end import AudioFrontEnd, Kind
from codegen.building import Chain, floats, integers
from codegen.graph import Graph, Tensor
from host.data.dataset import Dataset, Form
from host.data.images import scaled_size
from host.space.kapre_stft import append_stft

Features = Literal["levels", "cepstrum", "signal", "pixels"]
SIGNAL_RANGE = 8.0  # standard deviations
SPECTRUM_RANGE = 16.0
TINY = 1e-4


@dataclass(frozen=True)
class FrontEnd:
    form: Form  # of its input
    graph: Graph
    features: Features
    has_free_units: bool = False  # its codes are fixed, so the network may read them in any scale

    @property
    def shape(self) -> tuple[int, int, int]:
        _, time, frequency, channels = self.graph.outputs[0].shape
        return time, frequency, channels


def _sound(data: Dataset, rate_hz: int, least_samples: int = 1) -> Form:
    assert data.form.sample_rate
    return Form("audio", (max(least_samples, round(data.form.shape[0] * rate_hz / data.form.sample_rate)),), rate_hz)


def _audio(data: Dataset, kind: Kind, rate: int, window: int, hop_ms: int, bands: int = 0, kept: int = 0) -> FrontEnd:
    bands = min(bands, window // 4)  # narrower bands would hold no bin
    settings = AudioFrontEnd(kind, rate, window, 2 * max(1, round(rate * hop_ms / 2000)), bands, min(kept, bands))
    form = _sound(data, rate, window)
    output = settings.natural_output(form.shape[0])
    operator = settings.operator(form.shape[0], replace(output, shape=(*output.shape, 1)))
    graph = Graph([operator.input()], operator.outputs, [operator])
    return FrontEnd(form, graph, "cepstrum" if kind == "mfcc" else "levels", has_free_units=True)


def magnitude(data: Dataset, sample_rate: int, window: int, hop_ms: int) -> FrontEnd:
    return _audio(data, "magnitude", sample_rate, window, hop_ms)


def log_mel(data: Dataset, sample_rate: int, window: int, hop_ms: int, bands: int) -> FrontEnd:
    return _audio(data, "log_mel", sample_rate, window, hop_ms, bands)


def mfcc(data: Dataset, sample_rate: int, window: int, hop_ms: int, bands: int, coefficients: int) -> FrontEnd:
    return _audio(data, "mfcc", sample_rate, window, hop_ms, bands, coefficients)


def _divided_by_peak(form: Form) -> Chain:
    chain = Chain(Tensor.quantised((1, *form.shape), np.int16, 2.0**-15))
    samples = chain.add("DEQUANTIZE", output=Tensor((1, *form.shape), np.dtype(np.float32)))
    chain.add("MUL", samples)
    chain.add("REDUCE_MAX", integers([1]), output=(1, 1), KeepDims=True)
    chain.add("ADD", floats(2.0**-30))
    gain, chain.last = chain.add("RSQRT"), samples
    chain.add("MUL", gain)
    return chain


def waveform(data: Dataset, sample_rate: int) -> FrontEnd:
    form = _sound(data, sample_rate)
    chain = _divided_by_peak(form)
    chain.quantise(np.int8, 1 / 127)
    chain.reshape(1, form.shape[0], 1, 1)
    return FrontEnd(form, chain.graph(), "signal")


def stft(data: Dataset, sample_rate: int, n_fft: int, hop: int) -> FrontEnd:
    form = _sound(data, sample_rate, n_fft)
    chain = _divided_by_peak(form)
    append_stft(chain, n_fft, hop)
    chain.quantise(np.int8, n_fft / 4 / 255, -128)  # up to a sine at the peak's height
    return FrontEnd(form, chain.graph(), "signal")


def _standardised(data: Dataset) -> Chain:
    chain = Chain(Tensor((1, *data.form.shape), np.dtype(np.float32)))
    chain.add("ADD", floats(np.negative(data.centres)))
    chain.add("MUL", floats(np.reciprocal(data.spreads)))
    return chain


def raw(data: Dataset, roots: int) -> FrontEnd:
    """Each signed square root keeps more of a faint signal within eight bits."""
    chain = _standardised(data)
    for _ in range(roots):
        signal = chain.last
        chain.add("ABS")
        chain.add("ADD", floats(TINY))
        chain.add("RSQRT")
        chain.add("MUL", signal)
    chain.quantise(np.int8, SIGNAL_RANGE ** (0.5**roots) / 127)
    chain.reshape(1, data.form.shape[0], 1, data.form.shape[1])
    return FrontEnd(data.form, chain.graph(), "signal")


def spectrum(data: Dataset, window: int, hop: int) -> FrontEnd:
    """The audio operator on the columns laid end to end, without the frames that span two of them."""
    chain, (rows, columns), hop = _standardised(data), data.form.shape, min(hop + hop % 2, window)
    padded = hop * math.ceil(max(rows, window) / hop)
    if padded > rows:
        chain.add("PAD", integers([[0, 0], [0, padded - rows], [0, 0]]), output=(1, padded, columns))
    chain.add("TRANSPOSE", integers([0, 2, 1]), output=(1, columns, padded))
    chain.reshape(1, columns * padded)
    samples = chain.quantise(np.int16, SPECTRUM_RANGE / 2**15)
    settings = AudioFrontEnd("magnitude", 1, window, hop)
    output = settings.natural_output(samples.size)
    operator = settings.operator(samples.size, Tensor.quantised(output.shape, np.int8, 1 / 40, -40))
    operator.inputs[0] = samples
    chain.append(operator)
    frames = np.arange(settings.frames(padded))[:, None] + np.arange(columns) * (padded // hop)
    chain.add("GATHER", integers(frames.ravel()), output=(1, frames.size, settings.features), Axis=1)
    chain.reshape(1, len(frames), 1, columns * settings.features)
    return FrontEnd(data.form, chain.graph(), "levels")


def pixels(data: Dataset, size: int, colour: int) -> FrontEnd:
    height, width, colours = data.form.shape
    form = replace(data.form, shape=(*scaled_size(height, width, size), colours if colour else 1))
    chain = Chain(Tensor.quantised((1, *form.shape), np.uint8, form.pixel_scale, form.pixel_zero_point))
    chain.quantise(np.int8, form.pixel_scale, form.pixel_zero_point - 128)
    return FrontEnd(form, chain.graph(), "pixels")


BY_KIND: dict[str, tuple[Callable[..., FrontEnd], ...]] = {
    "audio": (magnitude, log_mel, mfcc, waveform, stft),
    "series": (raw, spectrum),
    "table": (raw,),
    "image": (pixels,),
}
FRONT_ENDS = {builder.__name__: builder for builders in BY_KIND.values() for builder in builders}
