"""The genes that turn sound into features. A function's parameters are the settings of its gene."""

from dataclasses import replace

import numpy as np

from codegen.audio_front_end import AudioFrontEnd, Kind
from codegen.building import Chain, floats, integers
from codegen.graph import Graph, Tensor
from host.data.dataset import Dataset, Form
from host.kinds.audio.kapre_stft import append_stft
from host.kinds.audio.reading import clip_form
from host.space.front_end import FrontEnd


def _sound(data: Dataset, rate_hz: int, least_samples: int = 1) -> Form:
    assert data.form.sample_rate
    return clip_form(max(least_samples, round(data.form.shape[0] * rate_hz / data.form.sample_rate)), rate_hz)


def _audio(data: Dataset, kind: Kind, rate: int, window: int, hop_ms: int, bands: int = 0, kept: int = 0) -> FrontEnd:
    bands = min(bands, window // 4)  # narrower bands would hold no bin
    settings = AudioFrontEnd(kind, rate, window, 2 * max(1, round(rate * hop_ms / 2000)), bands, min(kept, bands))
    form = _sound(data, rate, window)
    output = settings.natural_output(form.shape[0])
    operator = settings.operator(form.shape[0], replace(output, shape=(*output.shape, 1)))
    graph = Graph([operator.input()], operator.outputs, [operator])
    return FrontEnd(form=form, graph=graph, features="cepstrum" if kind == "mfcc" else "levels", has_free_units=True)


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
    gain = chain.add("RSQRT")
    chain.last = samples
    chain.add("MUL", gain)
    return chain


def waveform(data: Dataset, sample_rate: int) -> FrontEnd:
    form = _sound(data, sample_rate)
    chain = _divided_by_peak(form)
    chain.quantise(np.int8, 1 / 127)
    chain.reshape(1, form.shape[0], 1, 1)
    return FrontEnd(form=form, graph=chain.graph(), features="signal")


def stft(data: Dataset, sample_rate: int, n_fft: int, hop: int) -> FrontEnd:
    form = _sound(data, sample_rate, n_fft)
    chain = _divided_by_peak(form)
    append_stft(chain, n_fft, hop)
    chain.quantise(np.int8, n_fft / 4 / 255, -128)  # up to a sine at the peak's height
    return FrontEnd(form=form, graph=chain.graph(), features="signal")
