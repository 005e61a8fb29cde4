"""Each model here answers rightly only if it gets its input in the units and order of its training."""

import zipfile

import numpy as np
import pytest
from PIL import Image

import evoboard
from codegen.building import Chain, floats
from codegen.graph import Tensor
from codegen.tflite_writer import serialise_graph
from evoboard import InputError
from tests.support import as_json, assert_refused, command

FLOAT = np.dtype(np.float32)


def write_model(path, source, kernel, bias, *, before=(), after=()):
    chain = Chain(source)
    if source.dtype != FLOAT:
        chain.add("DEQUANTIZE", output=Tensor(source.shape, FLOAT))
    chain.reshape(1, source.size)
    for kind in before:
        chain.add(kind)
    chain.add("FULLY_CONNECTED", floats(kernel), floats(bias), output=(1, len(bias)))
    for kind in after:
        chain.add(kind)
    path.write_bytes(serialise_graph(chain.graph()))
    return path


def brightness_model(path, source, middle):
    """Its outputs are for light, and then for dark."""
    mean = np.full(source.size, 1 / source.size)
    return write_model(path, source, [mean, -mean], [-middle, middle])


def loudness_model(path, source, level):
    """Its outputs are for a tone that is louder than `level`, and then for one that is not."""
    mean = np.full(source.size, 1 / source.size)
    return write_model(path, source, [mean, -mean], [-level, level], before=["ABS"])


@pytest.fixture
def shades(tmp_path):
    random = np.random.default_rng(0)
    for label, level in (("dark", 110), ("light", 145)):
        (tmp_path / "shades" / label).mkdir(parents=True)
        for index in range(10):
            pixels = random.integers(level - 30, level + 30, (12, 12), np.uint8)
            Image.fromarray(pixels).save(tmp_path / "shades" / label / f"{index}.png")
    return tmp_path / "shades"


@pytest.mark.parametrize(
    ("source", "middle", "hints"),
    [
        (Tensor.quantised((1, 8, 8, 3), np.int8, 1 / 255, -128), 0.5, {}),
        (Tensor.quantised((1, 100, 100, 1), np.uint8, 2 / 255, 127), 0, {}),
        (Tensor((1, 144), FLOAT), 127, {"input_range": (0, 255)}),
    ],
)
def test_images_reach_a_model_in_its_size_and_range(tmp_path, shades, source, middle, hints):
    model = brightness_model(tmp_path / "m.tflite", source, middle)
    result = evoboard.evaluate(model, shades, classes=["light", "dark"], **hints)
    assert (result["accuracy"], result["examples"], result["labels"]) == (1, 20, ["light", "dark"])


def test_what_a_model_does_not_say_is_asked_for(tmp_path, shades):
    model = brightness_model(tmp_path / "m.tflite", Tensor((1, 8, 8), FLOAT), 0)
    assert_refused(command("evaluate", model, shades), "--classes", "dark,light")
    with pytest.raises(InputError, match="2 classes apart, and 3"):
        evoboard.evaluate(model, shades, classes=["a", "b", "c"])
    with zipfile.ZipFile(model, "a") as packed:
        packed.writestr("labels.txt", "light\ndark\n")
    with pytest.raises(InputError, match="--input-range"):
        evoboard.evaluate(model, shades)
    assert as_json(command("evaluate", model, shades, "--input-range", -1, 1, "--json"))["accuracy"] == 1


def test_class_names_name_the_outputs(tmp_path):
    model = brightness_model(tmp_path / "m.tflite", Tensor((1, 4), FLOAT), 0)
    x = np.random.default_rng(0).normal(size=(20, 4))
    np.savez(tmp_path / "data.npz", x=x, y=(x.mean(axis=1) < 0).astype(int), class_names=["up", "down"])
    assert evoboard.evaluate(model, tmp_path / "data.npz")["recall"] == {"up": 1, "down": 1}


def test_one_output_is_a_score_of_two_classes_or_a_number(tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 2))
    for after in ([], ["LOGISTIC"]):
        model = write_model(tmp_path / "m.tflite", Tensor((1, 2), FLOAT), [[1, 2]], [0], after=after)
        assert evoboard.evaluate(model, {"x": x, "y": (x @ (1, 2) > 0).astype(int)})["accuracy"] == 1
    model = write_model(tmp_path / "m.tflite", Tensor((1, 2), FLOAT), [[1, 2]], [0])
    assert evoboard.evaluate(model, {"x": x, "y": x @ (1, 2) + 0.5})["rmse"] == pytest.approx(0.5)


@pytest.mark.parametrize(("level", "answer"), [(0.18, "high"), (0.2, "low")])
def test_sound_reaches_a_model_at_full_scale_one(tmp_path, tones, level, answer):
    """The tones' mean magnitude is 0.3 * 2 / pi."""
    model = loudness_model(tmp_path / "m.tflite", Tensor((1, 4800, 1), FLOAT), level)
    assert evoboard.evaluate(model, tones, classes=["high", "low"])["recall"][answer] == 1


def test_sound_of_another_length_needs_its_rate(tmp_path, tones):
    model = loudness_model(tmp_path / "m.tflite", Tensor.quantised((1, 900), np.int8, 1 / 128), 0.1)
    with pytest.raises(InputError, match="--sample-rate"):
        evoboard.evaluate(model, tones, classes=["low", "high"])
    # At 3 kHz, nothing is left of the high tones.
    assert evoboard.evaluate(model, tones, classes=["low", "high"], sample_rate=3000)["accuracy"] == 1
    features = loudness_model(tmp_path / "m.tflite", Tensor((1, 49, 10, 1), FLOAT), 0)
    with pytest.raises(InputError, match="takes features"):
        evoboard.evaluate(features, tones, classes=["low", "high"])


def swing_model(path, source):
    """Takes 64 rows of three columns. Its outputs are for a first column that moves quickly, and then slowly."""
    steps = np.zeros((63, 64, 3))
    steps[np.arange(63), np.arange(63), 0], steps[np.arange(63), np.arange(1, 64), 0] = -1, 1
    chain = Chain(source)
    chain.reshape(1, source.size)
    chain.add("FULLY_CONNECTED", floats(steps.reshape(63, -1)), output=(1, 63))
    chain.add("ABS")
    chain.add("FULLY_CONNECTED", floats([[1 / 63] * 63, [0] * 63]), floats([0, 0.36]), output=(1, 2))
    path.write_bytes(serialise_graph(chain.graph()))
    return path


@pytest.mark.parametrize("shape", [(1, 64, 3), (1, 192)])
def test_sensor_rows_are_cut_to_a_models_window(tmp_path, motions, shape):
    model = swing_model(tmp_path / "m.tflite", Tensor(shape, FLOAT))
    assert evoboard.evaluate(model, motions, classes=["quick", "slow"])["accuracy"] == 1


def test_rows_that_do_not_fit_are_refused(tmp_path, motions):
    with pytest.raises(InputError, match=r"shape \[1, 3, 64\]"):
        evoboard.evaluate(swing_model(tmp_path / "m.tflite", Tensor((1, 3, 64), FLOAT)), motions, classes=["a", "b"])
    narrow = brightness_model(tmp_path / "m.tflite", Tensor.quantised((1, 64, 3), np.int8, 0.02), 0)
    with pytest.raises(InputError, match="overflow"):
        evoboard.evaluate(narrow, motions, classes=["quick", "slow"])


def test_a_model_is_compared_on_a_runs_own_test_part(tmp_path, motions):
    run, training = tmp_path / "run", {"epochs": 1}
    found = evoboard.evolve(
        motions, out=run, window=64, candidates=1, workers=1, training=training, evolution={"finalists": 0}, quiet=True
    )
    model = swing_model(tmp_path / "<b>mine.tflite", Tensor((1, 64, 3), FLOAT))
    result = as_json(command("evaluate", model, motions, "--classes", "quick,slow", "--compare", run, "--json"))
    assert (result["part"], result["examples"]) == ("test", found["data"]["examples"]["test"])
    stored = evoboard.report(run)["compared"][str(model)]
    assert stored["accuracy"] == 1 and stored["cost"]["cycles"] == evoboard.bench(model, board="virtual")["cycles"]
    next(motions.glob("slow/*")).unlink()
    with pytest.raises(InputError, match="recordings that the run was searched on"):
        evoboard.evaluate(model, motions, classes=["quick", "slow"], compare=run)


def test_against_a_cross_validated_run_every_example_is_scored(tmp_path, shades):
    settings = {"training": {"epochs": 1}, "evolution": {"finalists": 0}}
    evoboard.evolve(shades, out=tmp_path / "run", candidates=1, workers=1, quiet=True, **settings)
    model = brightness_model(tmp_path / "m.tflite", Tensor.quantised((1, 8, 8), np.int8, 1 / 255, -128), 0.5)
    result = evoboard.evaluate(model, shades, classes=["light", "dark"], compare=tmp_path / "run")
    assert (result["part"], result["examples"], result["accuracy"]) == ("all", 20, 1)
    assert not any("flatters" in note for note in result["notes"])
