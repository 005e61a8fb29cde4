import numpy as np
import pytest
from PIL import Image

import evoboard
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from host.records.errors import InputError
from tests.support import as_json, command, decoded, examples, listed, small_model

RANDOM = np.random.default_rng(0)
Y = np.arange(40) % 2


def stripes(count):
    """Upright or lying."""
    pattern = 200 * (np.arange(20) // 2 % 2) * np.ones((20, 1))
    return np.stack(
        [(pattern.T if i % 2 else pattern) + RANDOM.integers(50, size=(20, 20)) for i in range(count)]
    ).astype(np.uint8)


@pytest.mark.parametrize(
    ("arrays", "kind", "shape"),
    [
        ({"x": RANDOM.normal(size=(40, 5)), "y": Y}, "table", (1, 5)),
        ({"X": RANDOM.normal(size=(40, 100)), "Y": np.eye(2)[Y]}, "series", (100, 1)),
        ({"data": RANDOM.normal(size=(40, 50, 3)), "labels": np.array(["a", "b"])[Y]}, "series", (50, 3)),
        ({"x": stripes(40), "y": Y[:, None]}, "image", (20, 20, 1)),
        ({"x": RANDOM.random((40, 100, 200, 3)), "y": Y}, "image", (48, 96, 3)),
        ({"x": RANDOM.normal(0, 0.1, (40, 4000)), "y": Y, "sample_rate": 8000}, "audio", (8000,)),
    ],
)
def test_the_kind_follows_from_the_arrays(tmp_path, arrays, kind, shape):
    np.savez(tmp_path / "data.npz", **arrays)
    dataset = decoded(tmp_path / "data.npz", tmp_path)
    assert (dataset.form.kind, dataset.form.shape, sum(dataset.counts.values())) == (kind, shape, 40)
    assert examples(dataset, "test").std() > 0.1 and dataset.fingerprint == listed(arrays).fingerprint


def test_given_parts_groups_and_names_are_honoured(tmp_path):
    x = RANDOM.normal(size=(50, 4))
    arrays = {"x_train": x[:40], "y_train": Y, "groups_train": np.arange(40) // 4, "x_test": x[39:], "y_test": Y[:11]}
    dataset = decoded(arrays | {"y_test": 1 - Y[:11], "class_names": ["off", "on"]}, tmp_path)
    assert dataset.labels == ["off", "on"] and sum(dataset.counts.values()) == 50
    assert {row.tobytes() for row in examples(dataset, "test")} == {row.tobytes() for row in x[39:].astype(np.float32)}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": Y}, "must be x and y"),
        ({"x": np.zeros((39, 3)), "y": Y}, "one length"),
        ({"x": np.full((40, 3), np.nan), "y": Y}, "finite"),
        ({"x": np.zeros((40, 3, 9, 9)), "y": Y}, "height, width"),
        ({"x": np.array([{}] * 40), "y": Y}, "plain numbers"),
    ],
)
def test_bad_arrays_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=message):
        listed(tmp_path / "data.npz")


def test_depth_transparency_and_rotation_do_not_matter(tmp_path):
    (folder := tmp_path / "images" / "a").mkdir(parents=True)
    (pixels,), turned = stripes(1), Image.Exif()
    turned[0x0112] = 6
    ink = np.dstack([np.zeros((20, 20, 3), np.uint8), 255 - pixels])
    for image, options in (
        (Image.fromarray(pixels.astype(np.uint16) << 8), {}),
        (Image.fromarray(ink), {}),
        (Image.fromarray(np.rot90(pixels)), {"exif": turned}),
    ):
        image.save(folder / "é 1.PNG", **options)
        assert np.array_equal(examples(decoded(folder.parent, tmp_path), "train")[0, :, :, 0], pixels)
    (folder / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(InputError, match=r"cut\.jpg"):
        decoded(folder.parent, tmp_path)


def test_images_from_python_to_a_model_that_scores_image_files(tmp_path):
    arrays = {"x": stripes(80), "y": np.arange(80) % 2, "class_names": ["upright", "lying"]}
    short = {"training": {"epochs": 30}, "evolution": {"finalists": 0}, "board": "virtual", "workers": 1}
    best = evoboard.evolve(arrays, out=tmp_path / "run", candidates=3, quiet=True, **short)["best"]
    assert best["test_accuracy"] == evoboard.evaluate(tmp_path / "run" / "best.tflite", arrays)["accuracy"] > 0.9
    for index, pixels in enumerate(stripes(10)):
        (folder := tmp_path / "files" / arrays["class_names"][index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((60, 60), Image.Resampling.NEAREST).convert("RGB").save(folder / f"{index}.bmp")
    model = evoboard.pick(tmp_path / "run")["path"]
    assert evoboard.evaluate(model, tmp_path / "files")["accuracy"] >= 0.9
    assert evoboard.bench(model, board="virtual")["matches_reference"]
    with pytest.raises(InputError, match="minuts: no such setting"):
        evoboard.evolve(arrays, minuts=1)


def test_a_sensor_model_takes_the_files_own_units(motions, tmp_path):
    (tmp_path / "short.toml").write_text(
        "board = 'virtual'\nworkers = 1\n[training]\nepochs = 30\n[evolution]\nfinalists = 0"
    )
    search = ("--config", tmp_path / "short.toml", "--candidates", 3, "--out", tmp_path / "run", "--json")
    best = as_json(command("evolve", motions, *search))["best"]
    model = tmp_path / "run" / "best.tflite"
    assert best["test_accuracy"] == evoboard.evaluate(model, motions)["accuracy"] > 0.9
    evoboard.export(model, tmp_path / "c")
    assert all(word in (tmp_path / "c" / "model.json").read_text() for word in ("float32", '"columns"', '"z"'))


def test_a_classifier_from_elsewhere_is_scored_on_arrays(tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(small_model())
    graph = parse_graph(small_model())
    codes = RANDOM.integers(-128, 128, (30, *graph.inputs[0].shape[1:]))
    x = (codes - graph.inputs[0].zero_point) * graph.inputs[0].scale
    y = NativeModel(graph).run([codes.astype(np.int8)])[0][:, 0].argmax(axis=1)
    y[:6] = (y[:6] + 1) % 5
    assert evoboard.evaluate(model, {"x": x, "y": y})["accuracy"] == 0.8
    with pytest.raises(InputError, match="overflow"):
        evoboard.evaluate(model, {"x": 255 * x, "y": y})
