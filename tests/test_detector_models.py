"""A detector's file and its C, with random weights: streaming, the decision, and the cost."""

import ctypes
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evoboard
from codegen.listening import NO_EVENT, decide
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.data.dataset import Dataset, Form
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.measuring.untrained import untrained_model
from host.records.genome import Gene
from host.search.settings import read_pool
from host.space.quantisation import Parameters
from host.strategies.operators import mutate
from host.tasks.detect import Detect
from host.tasks.detect.model import frames_per_step, score_chain, stream_front_end
from host.tasks.detect.scoring import Listener
from host.tasks.detect.threshold import choose_threshold, peaks_of
from tests.test_export import built

SOUND = Dataset(
    folder=Path(),
    form=Form(kind="audio", dtype="int16", shape=(1,), sample_rate=16000),
    task="detect",
    labels=["a", "b"],
)
ROWS = Dataset(
    folder=Path(),
    form=Form(kind="series", dtype="float32", shape=(1, 3), sample_rate=100),
    task="detect",
    labels=["a"],
    centres=(0, 1, 2),
    spreads=(1, 1, 1),
)


def genome(rate_hz=16000, steps_per_call=2, first=None):
    return (
        Gene.of("stream_mel", sample_rate=rate_hz, window_ms=32, hop_ms=20, bands=16),
        first or Gene.of("convolution", channels=12, kernel=3, stride=2),
        Gene.of("separable", channels=12, kernel=5, stride=1, dilation=2, skip=1),
        Gene.of("separable", channels=16, kernel=3, stride=2, dilation=1, skip=1),
        Gene.of("each_step", steps_per_call=steps_per_call, smoothing=3),
    )


def bursts(count, seed=0):
    random = np.random.default_rng(seed)
    return (random.normal(size=count) * np.repeat(10 ** random.uniform(1, 3.5, count // 800), 800)).astype(np.int16)


def stream_scores(content, samples):
    graph = parse_graph(content)
    return NativeModel(graph).stream([samples.reshape(-1, *graph.inputs[0].shape[1:])])[0].reshape(-1, 2)


@pytest.mark.parametrize("rate_hz", [8000, 16000])
def test_the_stream_equals_one_call_on_the_whole_clip_whatever_the_offset(rate_hz):
    sound = bursts(64_000)
    scores = [stream_scores(untrained_model(genome(rate_hz, steps), SOUND), sound) for steps in (1, 2, 50)]
    assert np.array_equal(scores[0], scores[1]) and np.array_equal(scores[0], scores[2])
    assert len(np.unique(scores[0])) > 5
    shifted = stream_scores(untrained_model(genome(rate_hz), SOUND), sound + np.int16(3000))
    assert np.array_equal(shifted[12:], scores[0][12:])  # once the step at the start has passed


def test_decimation_keeps_the_low_band_and_stops_the_high_one():
    model = NativeModel(stream_front_end(genome(8000), SOUND, 20).graph)
    tones = 8000 * np.sin(2 * np.pi * np.outer((2000, 6000), np.arange(6400)) / 16000)
    low, alias = model.run([tones.astype(np.int16)])[0][:, 0, -1, :, 0].astype(int)
    assert 0.4 * (low.max() - alias.max()) > 25


@pytest.mark.parametrize("first", [None, Gene.of("convolution_2d", channels=4, kernel=3, stride=2, frequency_stride=2)])
def test_the_int8_stream_computes_what_was_trained(first):
    from host.training.trainable import Trainable, folded_weights, initial_weights

    network, random = Detect().network(genome(first=first), SOUND), np.random.default_rng(0)
    model = Trainable(network, initial_weights(network, random), 0.1, -10)
    codes = random.integers(-90, 90, (1, 400, 16, 1)).astype(np.int8)
    weights, ranges = folded_weights(model.weights), model.ranges(codes)
    parameters = Parameters(weights=weights, ranges=ranges, input_scale=0.1, input_zero_point=-10)
    graph = score_chain(network, parameters, front_end=False).graph()
    scores = NativeModel(graph).stream([codes.reshape(-1, *graph.inputs[0].shape[1:])])[0].reshape(-1, 2)
    expected = model.predict(codes).reshape(-1, 2)
    logits = (scores - float(graph.outputs[0].zero_point)) * graph.outputs[0].scale
    assert np.abs(logits - expected).max() < 0.3 * expected.std()


@settings(max_examples=4)
@given(seed=st.integers())
@pytest.mark.parametrize("dataset", [SOUND, ROWS], ids=["sound", "rows"])
def test_searched_detectors_listen_on_the_board_as_in_the_reference(virtual_board, dataset, seed):
    pool, random = read_pool(Detect().default_space(dataset)), Random(seed)
    child = mutate(mutate(pool.random_genome(random), pool, random), pool, random)
    cost = measure(virtual_board, deploy(untrained_model(child, dataset), "compiled", virtual_board.runner.identity))
    frame_s = dict(child[0].settings).get("hop_ms", dict(child[0].settings).get("frame_ms")) / 1000
    call_s = frame_s * frames_per_step(child) * dict(child[-1].settings)["steps_per_call"]
    figures = cost.as_json()
    assert cost.matches_reference and figures["cycles_per_s"] == pytest.approx(cost.cycles / call_s, abs=1)
    assert figures["load_percent"] == pytest.approx(100 * figures["cycles_per_s"] / 64e6, rel=1e-4)
    simulation, duty = virtual_board.spec.simulation, figures["load_percent"] / 100
    expected_ma = duty * simulation.active_ma + (1 - duty) * simulation.asleep_ma
    assert figures["mean_current_ma"] == pytest.approx(expected_ma, rel=0.1)
    assert cost.cycles > sum(layer.cycles for layer in cost.layers) - 150 * len(cost.layers)


def test_both_engines_run_a_detector(renode_board):
    content = untrained_model(genome(8000), SOUND)
    for engine in ("compiled", "tflm"):
        assert measure(renode_board, deploy(content, engine, renode_board.runner.identity)).matches_reference


def test_one_event_is_reported_once_with_its_best_label():
    scores = np.zeros((12, 1, 2), np.int8)
    scores[[1, 2, 4, 9], 0] = [(5, 9), (9, 5), (5, 0), (5, 4)]
    assert decide(scores, 5, 3).tolist() == [NO_EVENT, 1, *[NO_EVENT] * 7, 0, NO_EVENT, NO_EVENT]


def test_an_export_reports_the_same_in_blocks_of_any_size(tmp_path):
    graph, sound, random = parse_graph(untrained_model(genome(), SOUND)), bursts(320_000), np.random.default_rng(0)
    threshold = int(np.quantile(Listener(graph).scores([sound]).max(axis=2), 0.9))
    rule = graph.metadata.listening.model_copy(update={"threshold": threshold, "lock_out_steps": 3})
    graph.metadata = graph.metadata.model_copy(update={"listening": rule})
    listener = Listener(graph)
    expected = [
        (r.label, round(r.time_s * 16000)) for r in listener.reports(listener.scores([sound])) if r.time_s <= 20
    ]
    (tmp_path / "m.tflite").write_bytes(serialise_graph(graph))
    evoboard.export(tmp_path / "m.tflite", tmp_path / "c")
    assert "dmic_read" in (tmp_path / "c" / "example" / "main.c").read_text()
    library = built(tmp_path / "c")
    library.model_listen.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    assert library.model_self_test() == 0 and len(expected) > 3
    for largest in (2, 333, 2560):
        library.model_listen(sound.ctypes.data, 1001)
        library.model_init()
        heard, position = [], 0
        while position < len(sound):
            count = min(int(random.integers(largest + 1)), len(sound) - position)
            label = library.model_listen(sound.ctypes.data + 2 * position, count)
            position += count
            if label >= 0:
                heard.append((label, position // 2560 * 2560))
        assert heard == expected


def test_a_threshold_from_one_hour_holds_on_a_hundred_others():
    rates = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        peaks = random.gumbel(-8, 1, 3000)
        threshold = choose_threshold(peaks=peaks, hours=1, copies=1, events=np.zeros(9) - 9, false_alarms_per_hour=1)
        rates.append(np.sum(random.gumbel(-8, 1, 300_000) >= threshold) / 100)
    assert 0.15 < np.median(rates) < 0.6 and np.mean(np.array(rates) <= 1) > 0.75


def test_a_plateau_is_one_peak():
    assert peaks_of(np.array([0, 3, 3, 3, 0, 0, 0, 2, 1, 0]), 2).tolist() == [1, 7]
