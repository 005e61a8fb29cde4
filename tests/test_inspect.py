"""What is shown and checked before a search, and what stands beside an accuracy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import evoboard
from host.search import inspecting
from host.tasks import TASKS
from tests.support import ROOT, as_json, command, decoded, small_model

RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 2


def test_inspect_shows_counts_columns_and_examples(motions, tmp_path):
    (motions / "slow").rename(motions / "<b>slow")
    result = as_json(command("inspect", motions, "--columns", "x,y", "--out", tmp_path / "page.html", "--json"))
    assert (result["kind"], result["columns"], result["sample_rate"]) == ("series", ["x", "y"], None)
    assert result["roles"]["z"] == "not chosen" and sum(result["people"].values()) == 8 and not result["problem"]
    assert 8000 < result["ranges"]["y"][0] < 8500 and 9500 < result["ranges"]["y"][1] < 10_000
    counts = {part: sum(by_label.values()) for part, by_label in result["counts"].items()}
    assert counts == decoded(motions, tmp_path).counts
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 12 and "&lt;b&gt;slow" in page and "<b>" not in page


def test_a_name_that_the_terminal_cannot_show_is_escaped(motions):
    (motions / "slow").rename(motions / "träge")
    result = command("inspect", motions, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0 and r"tr\xe4ge" in result.stdout


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_reader_that_leaves_early_causes_no_traceback(motions, options):
    reading, writing = os.pipe()
    os.close(reading)
    line = [sys.executable, "-m", "host.inspect", motions, *options]
    result = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, "")


def test_many_files_are_counted_as_if_all_were_decoded(tones, monkeypatch):
    whole = evoboard.inspect(tones, classes=["low", "_unknown_"])
    monkeypatch.setattr(inspecting, "MAX_DECODED_FILES", 10)
    monkeypatch.setattr(inspecting, "PROBED_FILES", 10)
    probed = evoboard.inspect(tones, classes=["low", "_unknown_"])
    assert probed["counts"] == whole["counts"] and "only counted" in " ".join(probed["notes"])
    assert probed["problem"] is None and "two classes" in evoboard.inspect(tones, classes=["low"])["problem"]
    assert whole["sample_rate"] == 16000 and len(whole["notes"]) == 1


def test_a_detectors_events_are_counted(tones):
    counts = evoboard.inspect(tones, detect=["low"])["counts"]
    assert sum(by_label["low"] for by_label in counts.values()) == 20


@pytest.mark.parametrize(
    ("arrays", "problem"),
    [
        ({"x": RANDOM.integers(2, size=(60, 800)), "sample_rate": 16000}, "silent"),
        ({"x": RANDOM.normal(0, 2, (60, 800)).clip(-1, 1), "sample_rate": 16000}, "clipped"),
        ({"x": np.ones((60, 20, 3)) * RANDOM.random((60, 1, 1))}, "constant"),
        ({"x": np.ones((60, 8, 8)) * RANDOM.random((60, 1, 1))}, "plain colour"),
        ({"x": 1e3 * np.eye(8) + RANDOM.random((60, 8, 8))}, "equal those of other classes"),
    ],
)
def test_what_no_real_data_has_is_a_problem(arrays, problem):
    assert problem in evoboard.inspect(arrays | {"y": Y})["problem"]


def test_such_a_problem_stops_a_search(tmp_path):
    arrays = {"x": np.ones((60, 20, 3)) * RANDOM.random((60, 1, 1)), "y": Y}
    with pytest.raises(evoboard.InputError, match="constant"):
        evoboard.evolve(arrays, out=tmp_path / "run", board="virtual", workers=1, candidates=1, quiet=True)


def doubts(data):
    return " ".join(evoboard.inspect(data)["notes"])


def test_what_could_flatter_a_score_is_said(tones):
    x = RANDOM.normal(size=(60, 30, 3))
    assert "alone" not in doubts({"x": x, "y": Y}) and "nearly" not in doubts({"x": x, "y": Y})
    assert "column '3' alone" in doubts({"x": x + Y[:, None, None] * (0, 0, 5), "y": Y})
    assert "nearly copies" in doubts({"x": np.tile(x[:20], (3, 1, 1)) + 0.01 * x, "y": Y})
    for path in list((tones / "low").iterdir()):
        soundfile.write(path.with_suffix(".flac"), soundfile.read(path)[0][:2000], 8000)
        path.unlink()
    notes = doubts(tones)
    assert all(f"{trait} alone" in notes for trait in ("length", "sample rate", "format"))


def test_an_ignored_class_shows_beside_the_accuracy():
    task = TASKS["classify"]
    figures = {"labels": ["rare", "usual", "absent"], "confusion_matrix": [[0, 2, 0], [0, 98, 0], [0, 0, 0]]}
    figures |= {"accuracy": 0.98, "confidence_interval": [0.9, 1], "examples": 100, "doubts": ["a doubt"]}
    assert task.model_figures({}, figures) == {
        "test_balanced_accuracy": 0.5,
        "test_recall": {"rare": 0, "usual": 1, "absent": None},
        "test_largest_class_share": 0.98,
    }
    assert "balanced accuracy 0.500" in task.verdict(figures) and task.cards("Test", figures)[1].value == "0.500"
    assert all(words in " ".join(task.remarks(figures)) for words in ("rare 0.000", "no example of rare", "a doubt"))


def test_evaluate_gives_each_class_its_recall(tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(small_model())
    result = evoboard.evaluate(model, {"x": RANDOM.normal(0, 0.3, (60, 9, 7, 3)), "y": np.arange(60) % 5})
    assert list(result["recall"].values()) == (np.diag(result["confusion_matrix"]) / 12).tolist()
    assert result["balanced_accuracy"] == pytest.approx(result["accuracy"]) and result["largest_class_share"] == 0.2
