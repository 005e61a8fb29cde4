"""The genes that turn sound into features. A function's parameters are the settings of its gene."""

import math
from dataclasses import replace

import numpy as np
from tflite import Padding

from codegen.audio_front_end import AudioFrontEnd, Kind
from codegen.building import Chain, floats, integers
from codegen.graph import Tensor
from codegen.kernels.audio import WINDOW_SIZES
from host.data.dataset import Dataset, Form
from host.kinds.audio.float_stft import append_stft
from host.kinds.audio.reading import clip_form
from host.space.front_end import FrontEnd

LOW_PASS_TAPS = 5  # for each step of decimation
PASSED_SHARE = 0.9  # of the band that remains
MAX_WINDOW_PER_HOP = 1.1
LEAST_DEVICE_RATE_HZ = 1000
RATE_TOLERANCE = 1.05  # a microphone's clock may give 16,125 Hz for 16,000


def _decimation(input_hz: int, wanted_hz: int) -> int:
    return max(1, round(input_hz / wanted_hz))


def reachable_rates(wanted_hz: list[int], data: Dataset) -> list[int]:
    """What decimation makes of the device's rate. None is above the recordings', where training would hear nothing."""
    input_hz = data.device_rate_hz
    assert input_hz and data.form.sample_rate
    recorded_hz = max(LEAST_DEVICE_RATE_HZ, min(data.source_rate_hz or data.form.sample_rate, data.form.sample_rate))
    least = math.ceil(input_hz / (RATE_TOLERANCE * recorded_hz))
    return sorted({round(input_hz / max(least, _decimation(input_hz, rate_hz))) for rate_hz in wanted_hz})


def _samples_of(form: Form) -> Chain:
    return Chain(Tensor.quantised((1, *form.shape), np.int16, 2.0**-15))


def _sound(data: Dataset, wanted_hz: int, least_samples: int = 1) -> tuple[Form, Chain, int]:
    """A model's input, a chain that ends in its samples at about `wanted_hz`, and their rate."""
    assert data.form.sample_rate
    input_hz = data.device_rate_hz or wanted_hz
    decimation = _decimation(input_hz, wanted_hz)
    taps, gain = _low_pass(decimation)
    count = round(data.form.shape[0] * input_hz / data.form.sample_rate)
    form = clip_form(max(count, (least_samples - 1) * decimation + len(taps)), input_hz)
    chain = _samples_of(form)
    if decimation > 1:
        _append_filter(chain, taps, gain, decimation)
    return form, chain, round(input_hz / decimation)


def _append_audio_operator(chain: Chain, settings: AudioFrontEnd) -> None:
    output = settings.natural_output(chain.last.size)
    operator = settings.operator(chain.last.size, replace(output, shape=(*output.shape, 1)))
    operator.inputs[0] = chain.last
    chain.append(operator)


def _audio(data: Dataset, kind: Kind, rate: int, window: int, hop_ms: int, bands: int = 0, kept: int = 0) -> FrontEnd:
    form, chain, rate_hz = _sound(data, rate, window)
    bands = min(bands, window // 4)  # narrower bands would hold no bin
    hop = 2 * max(1, round(rate_hz * hop_ms / 2000))
    _append_audio_operator(chain, AudioFrontEnd(kind, rate_hz, window, hop, bands, min(kept, bands)))
    graph = chain.graph()
    return FrontEnd(form=form, graph=graph, features="cepstrum" if kind == "mfcc" else "levels", has_free_units=True)


def magnitude(data: Dataset, sample_rate: int, window: int, hop_ms: int) -> FrontEnd:
    return _audio(data, "magnitude", sample_rate, window, hop_ms)


def log_mel(data: Dataset, sample_rate: int, window: int, hop_ms: int, bands: int) -> FrontEnd:
    return _audio(data, "log_mel", sample_rate, window, hop_ms, bands)


def mel(data: Dataset, sample_rate: int, hop_ms: int, overlap: int, bands: int) -> FrontEnd:
    """With a window that suits the hop: the longest that hardly overlaps the next, or with `overlap` twice that."""
    longest = MAX_WINDOW_PER_HOP * (1 + overlap) * sample_rate * hop_ms / 1000
    window = max((size for size in WINDOW_SIZES if size <= longest), default=WINDOW_SIZES[0])
    return log_mel(data, sample_rate, window, hop_ms, bands)


def mfcc(data: Dataset, sample_rate: int, window: int, hop_ms: int, bands: int, coefficients: int) -> FrontEnd:
    return _audio(data, "mfcc", sample_rate, window, hop_ms, bands, coefficients)


def stream_mel(data: Dataset, sample_rate: int, window_ms: int, hop_ms: int, bands: int, *, frames: int) -> FrontEnd:
    """Log-mel bands of a stream. The chip itself brings the input down to about `sample_rate`."""
    input_hz = data.form.sample_rate
    assert input_hz
    decimation = _decimation(input_hz, sample_rate)
    rate_hz = round(input_hz / decimation)
    window = min(WINDOW_SIZES, key=lambda size: abs(size - rate_hz * window_ms / 1000))
    hop = 2 * max(1, round(rate_hz * hop_ms / 2000))
    form = clip_form(frames * hop * decimation, input_hz)
    chain = _samples_of(form)
    taps, gain = _low_pass(decimation)
    # With a difference in it, the taps add up to zero, so a microphone's offset leaves no trace.
    taps = np.convolve(taps, [-1, *[0] * (decimation - 1), 1])
    _append_filter(chain, taps, gain, decimation, history=len(taps) - decimation)
    chain.with_history(max(0, window - hop))
    _append_audio_operator(chain, AudioFrontEnd("log_mel", rate_hz, window, hop, min(bands, window // 4)))
    return FrontEnd(form=form, graph=chain.graph(), features="levels", has_free_units=True)


def _low_pass(decimation: int) -> tuple[np.ndarray, int]:
    """Whole taps, and what their sum is to be divided by."""
    if decimation == 1:
        return np.ones(1), 1
    gain = 64 << (decimation.bit_length() - 1)
    places = np.arange(LOW_PASS_TAPS * decimation) - (LOW_PASS_TAPS * decimation - 1) / 2
    shape = np.sinc(PASSED_SHARE * places / decimation) * np.hanning(len(places) + 2)[1:-1]
    return np.rint(gain * shape / shape.sum()), gain


def _append_filter(chain: Chain, taps: np.ndarray, gain: int, decimation: int, history: int = 0) -> None:
    """`history` is how many samples of the call before it reads."""
    chain.reshape(1, chain.last.size, 1, 1)
    source = chain.with_history(history)
    count = (source.size - len(taps)) // decimation + 1
    codes = taps.astype(np.int8).reshape(1, -1, 1, 1)
    kernel = Tensor.quantised(codes.shape, np.int8, 1 / gain, data=codes)
    bias = Tensor.quantised((1,), np.int64, source.scale / gain, data=np.zeros(1, np.int64))
    options = {"Padding": Padding.VALID, "StrideH": decimation, "StrideW": 1}
    chain.add("CONV_2D", kernel, bias, output=(1, count, 1, 1), **options)
    chain.reshape(1, count)


def _divide_by_peak(chain: Chain) -> None:
    samples = chain.add("DEQUANTIZE", output=Tensor(chain.last.shape, np.dtype(np.float32)))
    chain.add("MUL", samples)
    chain.add("REDUCE_MAX", integers([1]), output=(1, 1), KeepDims=True)
    chain.add("ADD", floats(2.0**-30))
    gain = chain.add("RSQRT")
    chain.last = samples
    chain.add("MUL", gain)


def waveform(data: Dataset, sample_rate: int) -> FrontEnd:
    form, chain, _ = _sound(data, sample_rate)
    _divide_by_peak(chain)
    chain.quantise(np.int8, 1 / 127)
    chain.reshape(1, chain.last.size, 1, 1)
    return FrontEnd(form=form, graph=chain.graph(), features="signal")


def stft(data: Dataset, sample_rate: int, n_fft: int, hop: int) -> FrontEnd:
    form, chain, _ = _sound(data, sample_rate, n_fft)
    _divide_by_peak(chain)
    append_stft(chain, n_fft, hop)
    chain.quantise(np.int8, n_fft / 4 / 255, -128)  # up to a sine at the peak's height
    return FrontEnd(form=form, graph=chain.graph(), features="signal")
