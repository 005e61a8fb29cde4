"""`retrain`, and a search that starts from an earlier result."""

import shutil
from random import Random

import numpy as np
import pytest
import soundfile

import evoboard
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.records.job import Inheritance
from host.space.quantisation import Parameters
from host.tasks.classify import Classify
from host.training.inheritance import inherit, weights_in, with_outputs
from tests.spaces import SPACES
from tests.support import as_json, assert_refused, command
from tests.test_stored_formats import STORED


@pytest.fixture
def old_run(tmp_path):
    """Of format 1, on high and low tones."""
    (tmp_path / "old").mkdir()
    shutil.copy(STORED / "run_1.sqlite", tmp_path / "old" / "run.sqlite")
    return tmp_path / "old"


def add_tones(folder, pitch_hz):
    random = np.random.default_rng(pitch_hz)
    folder.mkdir()
    for index in range(20):
        sound = 0.3 * np.sin(2 * np.pi * pitch_hz * np.arange(4800) / 16000) + random.normal(0, 0.02, 4800)
        soundfile.write(folder / f"s{index // 2}_nohash_{index % 2}.wav", sound, 16000)


@pytest.mark.parametrize("space", ["audio", "series", "image"])
def test_a_model_file_gives_back_a_network_that_computes_the_same_while_it_trains(space):
    from host.training.trainable import Trainable, folded_weights, initial_weights

    pool, dataset = SPACES[space]
    random, genome = (
        np.random.default_rng(0),
        tuple(gene for gene in pool.random_genome(Random(1)) if gene.name != "dropout"),
    )
    network = Classify().network(genome, dataset)
    codes = random.integers(-90, 90, (64, *network.layers[0].shape)).astype(np.int8)
    old = Trainable(network, initial_weights(network, random), 0.02, 0)
    step = old.training_step(lambda outputs, wanted: (outputs[0, 0, 0, 0] - wanted[0]) ** 2)
    for _ in range(30):
        step(codes, np.ones(1, np.float32), 0.003, 0.0)
    parameters = Parameters(
        weights=folded_weights(old.weights), ranges=old.ranges(codes), input_scale=0.02, input_zero_point=0
    )
    graph = parse_graph(serialise_graph(Classify().graph(network, parameters, dataset)))
    parent = with_outputs(Inheritance(genome=genome, weights=weights_in(graph, network)), [2, 0, 1])
    new = Trainable(network, inherit(network, genome, initial_weights(network, random), parent), 0.02, 0)
    new.unfold(codes)
    expected = old.predict(codes)[..., [2, 0, 1]]
    for outputs in (new.predict(codes), new._forward(codes, step=1)[-1].numpy()):
        assert np.std(outputs - expected) < 0.1 * expected.std()


def test_a_run_of_format_1_gains_a_class_and_its_model_file_is_enough_to_go_on(old_run, tones, tmp_path):
    old = evoboard.report(old_run)["best"]
    add_tones(tones / "middle", 950)
    options = ("--minutes", 0.6, "--board", "virtual", "--json")
    result = as_json(command("retrain", old_run, tones, *options, "--out", tmp_path / "new"))
    best = result["best"]
    assert result["search"]["classes"] == ["high", "low", "middle"] and best["genome"] == old["genome"]
    assert best["test_accuracy"] == 1 and result["previous"]["test_recall"] == {"high": 1, "low": 1, "middle": 0}
    assert best["cycles"] == pytest.approx(result["previous"]["cycles"], rel=0.02)
    assert "had another split" in (tmp_path / "new" / "report.html").read_text()

    shutil.copy(tmp_path / "new" / "best.tflite", tmp_path / "lone.tflite")
    briefly = {"training": {"epochs": 1, "learning_rate": 1e-4}, "evolution": {"finalists": 0}, "board": "virtual"}
    classes = ["middle", "high", "low"]
    again = evoboard.retrain(tmp_path / "lone.tflite", tones, classes=classes, out=tmp_path / "again", **briefly)
    assert again["best"]["test_accuracy"] == again["previous"]["test_accuracy"] == 1
    assert not any("flatter" in note for note in again["data"]["notes"])


def test_a_search_from_an_earlier_run_tries_its_model_first_and_with_its_weights(old_run, tones, tmp_path):
    old = evoboard.report(old_run)["best"]
    (tmp_path / "brief.toml").write_text(
        "evolution = { finalists = 0 }\ntraining = { epochs = 1, learning_rate = 1e-5 }"
    )
    options = ("--candidates", 4, "--workers", 1, "--board", "virtual", "--config", tmp_path / "brief.toml", "--json")
    result = as_json(command("evolve", tones, "--from", old_run, "--max-ms", 3, *options, "--out", tmp_path / "new"))
    assert result["best"]["genome"] == old["genome"] and result["candidates"] == 4
    assert result["best"]["test_accuracy"] == result["compared"][str(old_run)]["accuracy"] == 1


def test_what_cannot_be_retrained_is_refused_with_its_cause(old_run, tones, motions, tmp_path):
    shutil.copy(evoboard.pick(old_run)["path"], tmp_path / "lone.tflite")
    out = ("--out", tmp_path / "new", "--board", "virtual")
    assert_refused(command("retrain", tmp_path / "lone.tflite", tones, *out), "name the folder of its run")
    assert_refused(command("retrain", old_run, motions, *out), "audio data is needed")
    assert_refused(command("evolve", motions, "--from", old_run, *out), "does not suit this search")
    shutil.rmtree(tones / "low")
    assert_refused(command("retrain", old_run, tones, *out), "no examples of low", "--classes")
