import os
from contextlib import closing
from dataclasses import replace
from random import Random

import numpy as np
import psutil
import pytest

from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from host.kinds.audio import front_ends
from host.kinds.series.front_ends import spectrum
from host.kinds.series.turning import axis_triples, turned
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.measuring.untrained import untrained_model
from host.places.local import LocalWorkers
from host.records.genome import Gene
from host.records.job import Failed, Inheritance, Recipe, Trained, TrainingJob
from host.space.quantisation import Parameters, quantised_chain
from host.tasks import features
from host.tasks.classify import Classify
from host.training import schedule, worker
from host.training.inheritance import inherit, pack_weights
from tests.spaces import SPACES
from tests.support import as_json, assert_equals_tflm, command, decoded, examples

SMALL = (
    Gene.of("log_mel", sample_rate=8000, window=128, hop_ms=20, bands=16),
    Gene.of("convolution", channels=12, kernel=3, stride=2),
    Gene.of("global_average"),
)
JOB = TrainingJob(candidate_id=0, genome=SMALL, stages=(100, 300))
EVERY_PAPER_LAYER = (
    *(Gene.of("waveform", sample_rate=1000), Gene.of("plain_convolution", channels=8, kernel=4, stride=2)),
    *(
        Gene.of("max_pool", pool=3),
        Gene.of("batch_norm"),
        Gene.of("relu"),
        Gene.of("plain_depthwise", kernel=2, stride=2),
    ),
    *(Gene.of("instance_norm"), Gene.of("relu"), Gene.of("average_pool", pool=2), Gene.of("global_maximum")),
    *(Gene.of("dropout", percent=10), Gene.of("linear", units=16)),
)
CASES = [
    (name, SPACES[name][0].random_genome(Random(seed)))
    for name in ("audio", "series", "table", "image")
    for seed in range(3)
]


@pytest.fixture
def dataset(tones, tmp_path):
    return decoded(tones, tmp_path)


@pytest.mark.parametrize(
    ("space", "genome"),
    [*CASES, ("audio", EVERY_PAPER_LAYER), ("audio", EVERY_PAPER_LAYER[:6] + EVERY_PAPER_LAYER[8:])],
)
def test_the_int8_file_computes_what_was_trained(space, genome):
    import tensorflow as tf

    from host.training.trainable import Trainable, folded_weights, initial_weights

    dataset, random = SPACES[space][1], np.random.default_rng(0)
    network = Classify().network(genome, dataset)
    model, shape = Trainable(network, initial_weights(network, random), 0.02, -10), network.layers[0].shape
    codes = (random.integers(-50, 50, (48, 1, *shape[1:])) + random.integers(-70, 70, (48, *shape))).astype(np.int8)
    step = model.training_step(
        lambda outputs, wanted: tf.reduce_mean(tf.square(outputs[:, 0, 0] - 4 * wanted)), muon=True
    )
    for _ in range(40):
        step(codes, np.eye(3, dtype=np.float32)[np.arange(48) % 3], 0.003, 0.05)
    weights, ranges = folded_weights(model.weights), model.ranges(codes)
    parameters = Parameters(weights=weights, ranges=ranges, input_scale=0.02, input_zero_point=-10)
    graph = quantised_chain(network, parameters, front_end=False).graph()
    logits = (NativeModel(graph).run([codes])[0][:, 0] - float(graph.outputs[0].zero_point)) * graph.outputs[0].scale
    expected = model.predict(codes)[:, 0, 0]
    assert np.std(logits - expected) < 0.15 * expected.std()


@pytest.mark.parametrize(("space", "genome"), [*CASES[3:], ("audio", EVERY_PAPER_LAYER)])
def test_searched_models_run_on_the_board_as_in_the_reference(virtual_board, space, genome):
    model = untrained_model(genome, SPACES[space][1])
    assert measure(virtual_board, deploy(model, "compiled", virtual_board.runner.identity)).matches_reference


@pytest.mark.parametrize(("n_fft", "hop"), [(96, 160), (256, 128), (64, 384)])
def test_the_papers_front_end_is_the_stft_of_the_clip_divided_by_its_peak(n_fft, hop):
    front_end = front_ends.stft(SPACES["audio"][1], 6000, n_fft, hop)
    clip = (300 * np.sin(np.arange(6000) * 0.7) + np.random.default_rng(0).normal(0, 100, 6000)).astype(np.int16)
    frames = np.lib.stride_tricks.sliding_window_view(clip / np.abs(clip).max(), n_fft)[::hop]
    expected = np.abs(np.fft.rfft(frames * np.hanning(n_fft + 1)[:n_fft]))
    codes, output = NativeModel(front_end.graph).run([clip[None]])[0], front_end.graph.outputs[0]
    assert (codes[0, 0, :, :, 0] + 128.0) * output.scale == pytest.approx(expected, abs=output.scale)


def test_the_papers_layers_run_as_in_tflm(virtual_board):
    assert_equals_tflm(parse_graph(untrained_model(EVERY_PAPER_LAYER, SPACES["audio"][1])), virtual_board)


def test_a_spectrum_keeps_each_column_to_itself():
    front_end = spectrum(SPACES["series"][1], 64, 32)
    rows = 0.5 + np.sin(2 * np.pi * np.arange(100)[:, None] * (5, 12, 20) / 64).astype(np.float32)
    codes = NativeModel(front_end.graph).run([rows[None]])[0].reshape(3, 3, 33)
    assert codes.argmax(axis=2).tolist() == [[5, 12, 20]] * 3


def test_the_feature_cache_is_bounded_and_still_right(dataset, monkeypatch):
    monkeypatch.setattr(features, "MAX_CACHED_BYTES", 30_000)
    for bands in (16, 20, 24, 16):
        maker = features.FeatureMaker(front_ends.log_mel(dataset, 16000, 256, 10, bands), dataset)
        assert np.array_equal(maker.codes("train"), maker.compute(examples(dataset, "train")))
        assert sum(path.stat().st_size for path in dataset.folder.glob("*.derived")) <= 30_000


def test_a_child_inherits_the_part_of_each_kernel_that_it_shares():
    child = (SMALL[0], Gene.of("convolution", channels=16, kernel=5, stride=2), SMALL[2])
    networks = [Classify().network(genome, SPACES["audio"][1]) for genome in (SMALL, child)]
    random = np.random.default_rng(0)
    old, new = (
        {i: [random.normal(size=s)] for i, x in enumerate(n.layers) if (s := n.weight_shape(x))} for n in networks
    )
    inherited = inherit(networks[1], child, new, Inheritance(genome=SMALL, weights=pack_weights(networks[0], old)))
    assert np.array_equal(inherited[2][0][1:4, :, :, :12], old[2][0])
    assert np.array_equal(inherited[4][0][:, :, :12], old[4][0])


@pytest.mark.parametrize("channels", [1, 12])
def test_inherited_gains_stay_the_size_of_the_parents(channels):
    from host.training.trainable import initial_weights

    def with_gains(channels):
        plain = Gene.of("plain_convolution", channels=channels, kernel=1, stride=1)
        return (SMALL[0], plain, Gene.of("instance_norm"), SMALL[2])

    parent, child, random = with_gains(channels), with_gains(16), np.random.default_rng(0)
    old, new = (Classify().network(genome, SPACES["audio"][1]) for genome in (parent, child))
    trained = initial_weights(old, random)
    for kernel, *_ in trained.values():
        kernel += random.normal(0, 0.1, kernel.shape)
    donor = Inheritance(genome=parent, weights=pack_weights(old, trained))
    for index, (kernel, *_) in inherit(new, child, initial_weights(new, random), donor).items():
        assert np.abs(kernel).min() > 0 and np.abs(kernel).max() <= 2 * np.abs(trained[index][0]).max()


def test_the_papers_learning_rates():
    job = TrainingJob(candidate_id=0, genome=SMALL, stages=(3,) * 8, recipe=Recipe(schedule="paper"))
    rates = [[schedule.learning_rate(job, stage, p) for p in schedule.stage_progress(job, stage)] for stage in range(8)]
    expected = [1e-2, 1e-2, 1e-3, 1e-3, 1e-4, 1e-4, 1e-4 * np.exp(-0.1), 1e-4 * np.exp(-0.2)]
    assert np.allclose(rates, np.outer(expected, [1] * 3))


def test_a_loss_that_is_not_a_number_costs_one_candidate(dataset):
    from host.training.recipe import train

    assert "diverged" in train(replace(JOB, recipe=Recipe(learning_rate=1e30)), dataset).reason


def test_a_worker_that_dies_or_hangs_costs_one_candidate_and_training_is_repeatable(dataset, tmp_path, monkeypatch):
    with closing(LocalWorkers(1, tmp_path / "log")) as workers:
        workers.share(dataset)
        psutil.Process(workers._helpers[0].call(os.getpid)).kill()
        dead = workers.train(JOB).result(120)
        stopped = psutil.Process(workers._helpers[0].call(os.getpid))
        stopped.suspend()
        with monkeypatch.context() as patch:
            patch.setattr(worker, "patience_s", lambda job: 1)
            hung = workers.train(JOB).result(120)
        jobs = JOB, JOB, replace(JOB, genome=(Gene.of("nonsense"),))
        first, second, broken = (workers.train(job).result(120) for job in jobs)
    assert isinstance(dead, Failed) and "worker died" in dead.reason and "nonsense" in broken.reason
    assert "no answer" in hung.reason and not stopped.is_running()
    assert isinstance(first, Trained) and first.score.quality == 1 and first.model == second.model
    assert first.steps == 400


def test_the_paper_preset_runs_in_generations(tones, tmp_path):
    (tmp_path / "small.toml").write_text(
        "[evolution]\npopulation = 3\ngenerations = 2\n[training]\nepochs = 2\nbatch = 8"
    )
    search = ("--preset", "paper", "--config", tmp_path / "small.toml", "--board", "virtual", "--workers", 1)
    summary = as_json(command("evolve", tones, *search, "--out", tmp_path / "run", "--json"))
    best = summary["best"]
    costs = best["file_bytes"] / 800_000 + best["latency_ms"] / 200 + best["energy_mj"] / 2
    assert best["fitness"] == pytest.approx(0.7 * best["validation_accuracy"] + 0.1 * (3 - costs))
    assert best["file_bytes"] == (tmp_path / "run" / "best.tflite").stat().st_size
    assert summary["candidates"] == 6 and best["genome"][0]["gene"] == "stft" and "failed" not in summary["states"]


def test_sensors_of_three_axes_turn_together_and_keep_their_tilt():
    triples = axis_triples(["accX", "accY", "accZ", "max", "z_rate", "y_rate", "x_rate"])
    assert triples == [[0, 1, 2], [6, 5, 4]] and not axis_triples(["x", "y", "flux"])
    random = np.random.default_rng(0)
    windows = random.normal(5, 1, (9, 50, 7)).astype(np.float32)
    varied = turned(windows, triples, random)

    def products(values):
        centred = values - values.mean(axis=1, keepdims=True)
        return np.sum(centred[..., triples[0]] * centred[..., triples[1]], axis=2)

    assert np.abs(varied - windows).mean() > 0.1 and np.array_equal(varied[..., 3], windows[..., 3])
    assert varied.mean(axis=1) == pytest.approx(windows.mean(axis=1), abs=1e-4)
    assert products(varied) == pytest.approx(products(windows), abs=1e-4)
