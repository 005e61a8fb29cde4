import ctypes
import json

import numpy as np
import pytest
import soundfile

import evoboard
from codegen.native import NativeModel
from codegen.tflite_reader import parse_graph
from host.records.errors import InputError
from host.records.genome import Gene
from host.records.job import TrainingJob
from host.tasks.regress import Regress
from tests.support import as_json, assert_equals_tflm, command, decoded, listed
from tests.test_export import built

QUICK = {"board": "virtual", "workers": 1, "quiet": True, "evolution": {"finalists": 0}}


def curved(count, seed=0):
    x = np.random.default_rng(seed).uniform(-1, 1, (count, 3))
    return x * (1, 100, 0.01), 5000 + 40 * x[:, 0] * x[:, 1] + 10 * x[:, 2] ** 2


def test_from_arrays_to_c_in_the_targets_units(tmp_path, virtual_board):
    x, y = curved(1500)
    np.savez(tmp_path / "data.npz", x=x, y=y)
    run = tmp_path / "run"
    (tmp_path / "short.toml").write_text("[training]\nepochs = 150\n[evolution]\nfinalists = 0")
    search = ("--board", "virtual", "--workers", 1, "--candidates", 4, "--config", tmp_path / "short.toml")
    best = as_json(command("evolve", tmp_path / "data.npz", *search, "--out", run, "--json"))["best"]
    assert best["test_mae"] < best["test_rmse"] < y.std() / 4 and best["test_r2"] > 0.9 and "test_accuracy" not in best
    assert evoboard.evaluate(run / "best.tflite", tmp_path / "data.npz")["rmse"] == best["test_rmse"]
    assert "RMSE" in command("evaluate", run / "best.tflite", tmp_path / "data.npz").stdout
    assert evoboard.pick(run)["validation_rmse"] <= best["validation_rmse"]
    assert "Test RMSE" in (run / "report.html").read_text() and (run / "figures" / "predictions.svg").exists()

    (tmp_path / "lone.tflite").write_bytes((run / "best.tflite").read_bytes())
    briefly = {"training": {"epochs": 1, "learning_rate": 1e-4}, "out": tmp_path / "again", **QUICK}
    again = evoboard.retrain(tmp_path / "lone.tflite", tmp_path / "data.npz", **briefly)
    assert again["best"]["genome"] == best["genome"] and again["previous"]["test_rmse"] == best["test_rmse"]
    assert again["best"]["test_r2"] > 0.9

    graph, (x, y) = parse_graph((run / "best.tflite").read_bytes()), curved(1000, seed=1)
    predictions = NativeModel(graph).run([x[:, None].astype(np.float32)])[0].ravel()
    assert len(set(predictions)) > 900
    np.save(tmp_path / "row.npy", x[0])
    assert evoboard.predict(run / "best.tflite", tmp_path / "row.npy")["files"][0]["value"] == predictions[0]
    assert_equals_tflm(graph, virtual_board, [x[None, :1].astype(np.float32)])
    evoboard.export(run / "best.tflite", tmp_path / "c")
    assert json.loads((tmp_path / "c" / "model.json").read_text())["task"] == "regress"
    library = built(tmp_path / "c")
    library.model_input.restype = library.model_output.restype = ctypes.POINTER(ctypes.c_float)
    assert library.model_self_test() == 0
    ctypes.memmove(library.model_input(0), x[0].astype(np.float32).tobytes(), 12)
    library.model_run()
    assert library.model_output(0)[0] == predictions[0] == pytest.approx(y[0], abs=4 * best["test_rmse"])


def level_of(kind, amounts, random):
    """Data whose target is just what augmentation would change."""
    if kind == "audio":
        x = random.normal(size=(len(amounts), 1600)) * 0.01 * 10 ** amounts[:, None]
        return {"x": x.clip(-1, 1), "sample_rate": 16000}, Gene.of(
            "log_mel", sample_rate=8000, window=128, hop_ms=20, bands=16
        )
    if kind == "series":
        return {"x": np.sin(np.arange(80))[:, None] * amounts[:, None, None] * (1, 2)}, Gene.of("raw", roots=0)
    pixels = 200 * amounts[:, None, None] + random.integers(20, size=(len(amounts), 12, 12))
    return {"x": pixels.astype(np.uint8)}, Gene.of("pixels", size=12, colour=0)


@pytest.mark.parametrize("kind", ["audio", "series", "image"])
def test_every_kind_of_data_regresses(tmp_path, kind):
    from host.training.recipe import train

    random = np.random.default_rng(0)
    amounts = random.uniform(0, 1, 300)
    arrays, front_end = level_of(kind, amounts, random)
    dataset = decoded(arrays | {"y": amounts}, tmp_path)
    assert (dataset.task, dataset.form.kind) == ("regress", kind)
    genome = (front_end, Gene.of("convolution", channels=8, kernel=3, stride=2), Gene.of("global_average"))
    model = train(TrainingJob(candidate_id=0, genome=genome, stages=(400,)), dataset).model
    assert Regress().evaluate(parse_graph(model), dataset, ["test"]).figures["rmse"] < 0.05


def test_folders_may_be_named_after_their_numbers(tmp_path):
    random = np.random.default_rng(0)
    for amount in ("0.5", "2", "-1e1"):
        (folder := tmp_path / "data" / amount).mkdir(parents=True)
        for index in range(8):
            soundfile.write(folder / f"{index}.wav", random.normal(0, 0.1, 1600), 16000)
    assert set(decoded(tmp_path / "data", tmp_path, task="regress").targets("train")) == {0.5, 2, -10}
    (tmp_path / "data" / "2").rename(tmp_path / "data" / "two")
    with pytest.raises(InputError, match="'two'"):
        listed(tmp_path / "data", task="regress")


def test_many_whole_numbers_are_asked_about(tmp_path):
    arrays = {"x": curved(410)[0], "y": 20 + np.arange(410) % 41}
    with pytest.raises(InputError, match=r"41 different whole numbers.*--task regress"):
        listed(arrays)
    assert len(listed(arrays, task="classify").labels) == 41
    assert decoded(arrays, tmp_path, task="regress").targets("train").max() == 60


def test_equal_rows_with_other_targets_all_count(tmp_path):
    x = np.repeat(curved(50)[0], 4, axis=0)
    assert sum(decoded({"x": x, "y": np.arange(200) / 7}, tmp_path).counts.values()) == 200


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.where(np.arange(60) == 7, np.nan, 0.5), {}, "no finite number for 1"),
        (np.full(60, 0.5), {}, "nothing to learn"),
        (1e9 + np.arange(60) / 7, {}, "subtract"),
        (np.arange(60) / 7, {"task": "classify"}, "fractions"),
        (np.arange(120).reshape(60, 2) / 7, {}, "one number for each example"),
        (np.arange(60) / 7, {"task": "guess"}, "task must be one of"),
    ],
)
def test_bad_targets_are_named(tmp_path, y, options, message):
    with pytest.raises(InputError, match=message):
        evoboard.evolve({"x": curved(60)[0], "y": y}, out=tmp_path, candidates=1, **QUICK, **options)


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_another_test_part_changes_no_selection(tmp_path, task):
    random = np.random.default_rng(0)
    y = np.arange(120) % 2
    x = random.normal(size=(120, 8, 8)) + y[:, None, None]
    tests = ({"x_test": x[100:], "y_test": y[100:]}, {"x_test": 50 * x[105:], "y_test": 1 - y[105:]})
    search = QUICK | {"task": task, "candidates": 3, "training": {"epochs": 8}}
    first, second = (
        evoboard.evolve({"x_train": x[:100], "y_train": y[:100]} | test, out=tmp_path / str(index), **search)
        for index, test in enumerate(tests)
    )
    selected = ("id", "genome", "cycles", "validation_confidence_interval")
    for one, other in zip(
        [first["best"], *first["pareto_front"]], [second["best"], *second["pareto_front"]], strict=True
    ):
        assert [one[key] for key in selected] == [other[key] for key in selected]
    assert first["best"]["test_confidence_interval"] != second["best"]["test_confidence_interval"]
