"""The genes that turn sound into features. A function's parameters are the settings of its gene."""

from dataclasses import replace

import numpy as np
from tflite import Padding

from codegen.audio_front_end import AudioFrontEnd, Kind
from codegen.building import Chain, floats, integers
from codegen.graph import Graph, Tensor
from codegen.kernels.audio import WINDOW_SIZES
from host.data.dataset import Dataset, Form
from host.kinds.audio.kapre_stft import append_stft
from host.kinds.audio.reading import clip_form
from host.space.front_end import FrontEnd

LOW_PASS_TAPS = 5  # for each step of decimation
PASSED_SHARE = 0.9  # of the band that remains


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


def stream_mel(data: Dataset, sample_rate: int, window_ms: int, hop_ms: int, bands: int, *, frames: int) -> FrontEnd:
    """Log-mel bands of a stream. The chip itself brings the input down to about `sample_rate`."""
    input_hz = data.form.sample_rate
    assert input_hz
    decimation = max(1, round(input_hz / sample_rate))
    rate_hz = round(input_hz / decimation)
    window = min(WINDOW_SIZES, key=lambda size: abs(size - rate_hz * window_ms / 1000))
    hop = 2 * max(1, round(rate_hz * hop_ms / 2000))
    form = clip_form(frames * hop * decimation, input_hz)
    chain = Chain(Tensor.quantised((1, *form.shape), np.int16, 2.0**-15))
    _append_filter(chain, decimation)
    samples = chain.with_history(max(0, window - hop))
    settings = AudioFrontEnd("log_mel", rate_hz, window, hop, min(bands, window // 4))
    output = settings.natural_output(samples.size)
    operator = settings.operator(samples.size, replace(output, shape=(*output.shape, 1)))
    operator.inputs[0] = samples
    chain.append(operator)
    return FrontEnd(form=form, graph=chain.graph(), features="levels", has_free_units=True)


def _append_filter(chain: Chain, decimation: int) -> None:
    """A low-pass and a difference in one. Its taps add up to zero, so a microphone's offset leaves no trace."""
    taps, gain = np.array([-1, 1]), 1
    if decimation > 1:
        gain = 64 << (decimation.bit_length() - 1)
        places = np.arange(LOW_PASS_TAPS * decimation) - (LOW_PASS_TAPS * decimation - 1) / 2
        low_pass = np.sinc(PASSED_SHARE * places / decimation) * np.hanning(len(places) + 2)[1:-1]
        taps = np.convolve(np.rint(gain * low_pass / low_pass.sum()), [-1, *[0] * (decimation - 1), 1])
    count = chain.last.size // decimation
    chain.reshape(1, chain.last.size, 1, 1)
    source = chain.with_history(len(taps) - decimation)
    codes = taps.astype(np.int8).reshape(1, -1, 1, 1)
    kernel = Tensor.quantised(codes.shape, np.int8, 1 / gain, data=codes)
    bias = Tensor.quantised((1,), np.int64, source.scale / gain, data=np.zeros(1, np.int64))
    options = {"Padding": Padding.VALID, "StrideH": decimation, "StrideW": 1}
    chain.add("CONV_2D", kernel, bias, output=(1, count, 1, 1), **options)
    chain.reshape(1, count)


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
