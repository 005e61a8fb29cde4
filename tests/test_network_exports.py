"""The network alone, for Keras and LiteRT, with its front end for Python."""

import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import evoboard
from codegen.halves import halves_of
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.measuring.untrained import untrained_model
from host.records.genome import Gene
from tests.models import FLATTEN, MODELS, raw_inputs, saved
from tests.spaces import SPACES
from tests.support import as_json, assert_refused, command, small_model
from tests.test_stored_formats import STORED


def device_outputs(graph, inputs):
    """In real units, with a row for each example, or for each call of a detector."""
    model, codes = NativeModel(graph), graph.outputs[0]
    outputs = (model.stream if graph.metadata.listening else model.run)([inputs])[0].reshape(len(inputs), -1)
    return (outputs - float(codes.zero_point)) * codes.scale if len(codes.scales) else outputs


def litert_outputs(path, features):
    from benchmarks import agreement  # it loads TensorFlow

    return agreement.litert_outputs(path, features)


def keras_outputs(graph, features):
    from codegen.keras_model import keras_model

    model = keras_model(halves_of(graph).network, "model", is_stream=bool(graph.metadata.listening))
    return np.asarray(model(features))


def assert_close(graph, outputs, expected):
    """Within half a step of the device's output, and a tenth of how much it varies between examples."""
    allowed = graph.outputs[0].scales.sum() / 2 + 0.1 * expected.std(axis=0).mean()
    assert np.abs(outputs.reshape(expected.shape) - expected).mean() < allowed


@pytest.mark.parametrize("name", MODELS)
def test_both_networks_answer_as_the_device_does(tmp_path, name):
    model, graph = saved(name, tmp_path)
    evoboard.export(model, tmp_path, litert=True)
    inputs = raw_inputs(graph, 60)
    batch = inputs.reshape(1, -1, *inputs.shape[2:]) if graph.metadata.listening else inputs
    features = runpy.run_path(tmp_path / "model_front_end.py")["features"](batch)
    expected = device_outputs(graph, inputs)
    network = NativeModel(parse_graph((tmp_path / "model_network.tflite").read_bytes()))
    assert network.stream([features.reshape(len(inputs), -1)])[0].ravel() == pytest.approx(expected.ravel(), abs=1e-6)
    assert_close(graph, litert_outputs(tmp_path / "model_network.tflite", features), expected)
    assert_close(graph, keras_outputs(graph, features), expected)


def test_instance_normalisation_has_its_layers():
    genome = (Gene.of("raw", roots=0), Gene.of("instance_norm"), FLATTEN)
    graph = parse_graph(untrained_model(genome, SPACES["series"][1]))
    inputs = np.random.default_rng(0).normal(0, 3, (30, 100, 3)).astype(np.float32)
    features = NativeModel(halves_of(graph).front_end).run([inputs])[0][:, 0]
    assert_close(graph, keras_outputs(graph, features), device_outputs(graph, inputs))


def test_a_model_of_the_first_format_goes_on_learning_in_plain_keras(tmp_path, tones):
    import keras

    shutil.copy(STORED / "run_1.sqlite", tmp_path / "run.sqlite")
    model = evoboard.pick(tmp_path)["path"]
    files = as_json(command("export", model, "--out", tmp_path / "out", "--keras", "--name", "tones", "--json"))[
        "files"
    ]
    assert str(tmp_path / "out" / "tones.keras") in files
    network = keras.saving.load_model(tmp_path / "out" / "tones.keras")
    assert all(type(layer).__module__.startswith("keras.") for layer in network.layers)
    x, y = evoboard.features(model, tones, part="all")
    assert len(y) == 40 and np.array_equal(np.argmax(network(x), axis=1), y)
    network.compile(keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy")
    losses = network.fit(x, 1 - y, epochs=10, verbose=0, shuffle=False).history["loss"]
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler with a C library")
def test_the_front_end_builds_by_its_own_instructions_and_needs_no_evoboard(tmp_path):
    model, graph = saved("words", tmp_path)
    named = graph.metadata.model_copy(update={"labels": ['"""', "é\n", "\\"]})
    model.write_bytes(serialise_graph(replace(graph, metadata=named)))
    evoboard.export(model, tmp_path, litert=True)
    module = runpy.run_path(tmp_path / "model_front_end.py")
    assert (module["LABELS"], module["SAMPLE_RATE_HZ"]) == (named.labels, 16000)
    np.save(tmp_path / "clips.npy", clips := raw_inputs(graph, 3))
    next(tmp_path.glob("lib*")).unlink()
    subprocess.run(module["__doc__"].strip().splitlines()[-1].split(), cwd=tmp_path, check=True)
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['evoboard', 'host', 'codegen']))\n"
        "import numpy, model_front_end; numpy.save('out', model_front_end.features(numpy.load('clips.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "out.npy"), module["features"](clips))
    for wrong, cause in ((clips / 32768, "integers"), (clips[0], "shape"), (clips[:, 1:], "shape")):
        with pytest.raises(ValueError, match=cause):
            module["features"](wrong)


def test_what_cannot_be_parted_is_refused(tmp_path):
    (tmp_path / "m.tflite").write_bytes(small_model())
    assert_refused(command("export", tmp_path / "m.tflite", "--out", tmp_path / "out", "--keras"), "not made by")
    assert not (tmp_path / "out").exists()
    with pytest.raises(evoboard.InputError, match="a detector has no examples"):
        evoboard.features(saved("gesture", tmp_path)[0], tmp_path)
