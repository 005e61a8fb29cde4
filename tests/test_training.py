from contextlib import closing
from random import Random

import numpy as np
import pytest

from codegen.audio_front_end import AudioFrontEnd
from codegen.native import NativeModel
from host.data.catalogue import catalogue
from host.data.dataset import decode_dataset
from host.data.splitting import split_catalogue
from host.settings import load_settings
from host.space.blocks import build_network
from host.space.genome import Gene
from host.training import features
from host.training.inheritance import inherit, pack_weights
from host.training.job import Failed, Inheritance, Trained, TrainingJob
from host.training.quantisation import Parameters, quantised_graph
from host.training.workers import LocalWorkers

POOL = load_settings(None, {}).space
SMALL = (
    Gene.of("log_mel", sample_rate=8000, window=128, hop_ms=20, bands=16),
    Gene.of("convolution", channels=12, kernel=3, stride=2),
    Gene.of("global_average"),
)


@pytest.fixture
def dataset(tones, tmp_path):
    found = catalogue(tones, None)
    return decode_dataset(found, split_catalogue(found), tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_the_int8_file_computes_what_keras_does(dataset, seed):
    from host.training.keras_network import KerasNetwork

    network = build_network(POOL.random_genome(Random(seed)), 0.5, 2)
    model, random = KerasNetwork(network, 0.02, -10, seed), np.random.default_rng(seed)
    levels = random.integers(-50, 50, (48, 1, network.layers[0].shape[1]))
    codes = (levels + random.integers(-70, 70, (48, *network.layers[0].shape[:2]))).astype(np.int8)
    step = model.training_step()
    for _ in range(40):
        step(codes, np.arange(48, dtype=np.int32) % 2, 0.003)
    parameters = Parameters(model.folded_weights(), model.activation_ranges(codes), 0.02, -10)
    graph = quantised_graph(network, parameters, dataset, front_end=False)
    graph.outputs = [graph.operators.pop().input()]
    logits = (NativeModel(graph).run([codes])[0][:, 0] - float(graph.outputs[0].zero_point)) * graph.outputs[0].scale
    expected = model.activations(codes)[-1][:, 0, 0]
    assert np.std(logits - expected) < 0.15 * expected.std()


def test_the_feature_cache_is_bounded_and_still_right(dataset, monkeypatch):
    monkeypatch.setattr(features, "MAX_CACHED_BYTES", 30_000)
    for bands in (16, 20, 24, 16):
        front_end = AudioFrontEnd("log_mel", 16000, 256, 160, bands)
        cached = features.cached_features(dataset, "train", front_end, dataset.clip_samples)
        assert np.array_equal(cached, features.compute_features(front_end, dataset.clips("train")))
        assert sum(path.stat().st_size for path in dataset.folder.glob("*.derived")) <= 30_000


def test_a_child_inherits_the_part_of_each_kernel_that_it_shares():
    child = (SMALL[0], Gene.of("convolution", channels=16, kernel=5, stride=2), SMALL[2])
    networks = [build_network(genome, 0.5, 2) for genome in (SMALL, child)]
    random = np.random.default_rng(0)
    old, new = (
        {i: [random.normal(size=s)] for i, x in enumerate(n.layers) if (s := n.weight_shape(x))} for n in networks
    )
    inherited = inherit(networks[1], child, new, Inheritance(SMALL, pack_weights(networks[0], old)))
    assert np.array_equal(inherited[2][0][1:4, :, :, :12], old[2][0])
    assert np.array_equal(inherited[4][0][:, :, :12], old[4][0])


def test_a_worker_that_dies_costs_one_candidate(dataset, tmp_path):
    with closing(LocalWorkers(1, tmp_path)) as workers:
        workers.dataset = dataset
        for candidate_id in range(2):
            workers.submit(TrainingJob(candidate_id, SMALL, 0, False, None, None))
        workers._workers[0].process.kill()
        (first,), (second,) = workers.collect(120), workers.collect(120)
    assert isinstance(first, Failed) and "worker died" in first.reason
    assert isinstance(second, Trained) and second.validation_accuracy == 1
