import numpy as np
import pytest
import scipy.fft
import scipy.signal

from codegen.audio_front_end import LOWEST_HZ, AudioFrontEnd
from codegen.graph import Graph, ModelError
from codegen.native import NativeModel
from codegen.tflite_writer import serialise_graph
from host.measuring.deployment import deploy

FRONT_ENDS = [
    AudioFrontEnd("log_mel", 16000, 512, 320, 40),
    AudioFrontEnd("log_mel", 16000, 1024, 640, 32),
    AudioFrontEnd("log_mel", 8000, 256, 160, 20),
    AudioFrontEnd("mfcc", 12000, 256, 300, 24, 12),
    AudioFrontEnd("magnitude", 8000, 128, 128),
    AudioFrontEnd("magnitude", 4000, 64, 16),
]


def compute_features(front_end, clips):
    operator = front_end.operator(clips.shape[1], front_end.natural_output(clips.shape[1]))
    return NativeModel(Graph([operator.input()], operator.outputs, [operator])).run([clips])[0][:, 0]


def sounds(samples):
    """A chirp in noise, from loud down to -40 dB."""
    random, time = np.random.default_rng(0), np.arange(samples)
    sound = 0.3 * np.sin(time**2 / samples) + random.normal(0, 0.15, samples)
    return np.rint(np.outer([1, 0.1, 0.01], sound * 32768)).clip(-32768, 32767).astype(np.int16)


def graph_of(front_end, samples):
    operator = front_end.operator(samples, front_end.natural_output(samples))
    return Graph([operator.input()], operator.outputs, [operator])


def mel_triangles(front_end):
    """HTK's mel scale, with a peak of one."""
    lowest, highest = np.log1p(np.array([LOWEST_HZ, front_end.sample_rate / 2]) / 700)
    corners_hz = 700 * np.expm1(np.linspace(lowest, highest, front_end.bands + 2))
    bins_hz = np.fft.rfftfreq(front_end.window, 1 / front_end.sample_rate)
    return np.array([np.interp(bins_hz, corners_hz[band : band + 3], [0, 1, 0]) for band in range(front_end.bands)])


def float_features(front_end, clips):
    frames = np.lib.stride_tricks.sliding_window_view(clips / 32768, front_end.window, axis=1)[:, :: front_end.hop]
    power = np.abs(np.fft.rfft(frames * scipy.signal.get_window("hann", front_end.window))) ** 2
    if front_end.kind != "magnitude":
        power = power @ mel_triangles(front_end).T
    levels = 10 * np.log10(np.maximum(power, 1e-6))
    if front_end.kind != "mfcc":
        return levels
    cepstrum = scipy.fft.dct(levels, norm="ortho")[..., : front_end.coefficients]
    cepstrum[..., 0] /= np.sqrt(front_end.bands)
    return cepstrum


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_features_follow_floating_point(front_end):
    clips = sounds(front_end.sample_rate // 2)
    units = front_end.natural_output(clips.shape[1])
    error_db = np.abs(
        (compute_features(front_end, clips) - float(units.zero_point)) * units.scale - float_features(front_end, clips)
    )
    assert error_db.mean() < 0.4 * units.scale
    assert np.quantile(error_db, 0.99) < 1.0


ODD_FRONT_ENDS = [
    AudioFrontEnd("log_mel", 16000, 1024, 514, 3),
    AudioFrontEnd("log_mel", 8000, 64, 62, 32),
    AudioFrontEnd("mfcc", 16000, 512, 256, 33, 33),
]


@pytest.mark.parametrize("front_end", FRONT_ENDS + ODD_FRONT_ENDS)
def test_the_device_computes_the_training_features(virtual_board, front_end):
    samples = 4000
    model = deploy(serialise_graph(graph_of(front_end, samples)), "compiled", virtual_board.runner.identity)
    square = np.where(np.arange(samples) // 4 % 2, 32767, -32768)
    fading = sounds(samples)[0] * np.geomspace(1, 1e-5, samples) // 1
    extremes = [square, np.full(samples, -32768), np.zeros(samples), fading, fading[::-1]]
    clips, runner = np.vstack([sounds(samples), *extremes]).astype(np.int16), virtual_board.runner
    runner.upload(model.image)
    runner.load("compiled")
    for clip, expected in zip(clips, compute_features(front_end, clips), strict=True):
        runner.write_input(0, clip.tobytes())
        runner.run()
        assert runner.read_output(0, expected.nbytes) == expected.tobytes()


@pytest.mark.parametrize("window", [64, 128, 256, 512, 1024])
@pytest.mark.parametrize("period", [1, 2, 4, 8])
def test_full_scale_sound_does_not_overflow(window, period):
    clip = np.where(np.arange(window) % period < period / 2, -32768, 32767).astype(np.int16)
    expected = 20 * np.log10(np.abs(np.fft.rfft(clip / 32768 * np.hanning(window + 1)[:-1])) + 1e-9)
    levels = (compute_features(AudioFrontEnd("magnitude", 16000, window, 2), clip[None])[0, 0] - 22.0) * 0.4
    loud = expected > expected.max() - 20
    assert levels[loud] == pytest.approx(expected[loud].clip(max=42), abs=0.5)
    assert levels[~loud].max() < expected.max() - 19


def test_bands_that_point_outside_the_spectrum_are_refused():
    graph = graph_of(FRONT_ENDS[0], 1000)
    graph.operators[0].input(4).data[-1] = 30000
    with pytest.raises(ModelError, match="mel bands"):
        NativeModel(graph)
