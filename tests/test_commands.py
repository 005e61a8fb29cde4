import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial

import pytest

from tests.support import ROOT, as_json, assert_refused, command, small_model

BENCH_KEYS = {
    "engine",
    "simulated",
    "cycles",
    "latency_ms",
    "energy_mj",
    "flash_bytes",
    "ram_bytes",
    "matches_reference",
    "layers",
}
VIRTUAL = ("--board", "virtual")


def test_from_recordings_to_c(tones, tmp_path):
    label, run = "<b>[red]&", tmp_path / "run"
    (tones / "high").rename(tones / label.replace("<b>", "<b> "))
    search = (tones, *VIRTUAL, "--candidates", 5, "--max-ms", 8, "--out", run, "--json")
    summary = as_json(command("evolve", *search))
    best = summary["best"]
    assert best.keys() >= BENCH_KEYS | {"fitness", "validation_accuracy", "test_accuracy"}
    assert best["simulated"] and best["matches_reference"] and best["latency_ms"] <= 8 and best["test_accuracy"] >= 0.8
    assert json.loads((run / "summary.json").read_text())["best"] == best
    assert {path.name for path in run.glob("*.tflite")} == {
        "best.tflite",
        *(m["file"] for m in summary["pareto_front"]),
    }
    assert "<b> [red]" not in (run / "report.html").read_text()

    resumed = as_json(command("evolve", *search))
    assert (resumed["best"], resumed["candidates"]) == (best, summary["candidates"])
    assert_refused(command("evolve", *search, "--seed", 1), "seed was 0 and is now 1")
    assert as_json(command("report", run, "--json"))["best"] == best

    model = run / "best.tflite"
    assert as_json(command("evaluate", model, tones, "--json"))["accuracy"] == best["test_accuracy"]
    validation = as_json(command("evaluate", model, tones, "--part", "validation", "--json"))
    assert validation["accuracy"] == best["validation_accuracy"]
    answers = as_json(command("predict", model, *sorted((tones / "low").iterdir())[:3], "--json"))["files"]
    assert [answer["label"] for answer in answers] == ["low"] * 3 and answers[0]["scores"]["low"] > 0.5
    assert_refused(command("predict", model, tmp_path / "absent.wav"), "absent.wav")
    assert "[red]" in command("evaluate", model, tones).stdout
    assert as_json(command("bench", model, *VIRTUAL, "--json"))["cycles"] == pytest.approx(best["cycles"], rel=0.01)
    cheapest = min(summary["pareto_front"], key=lambda m: m["latency_ms"])
    assert (
        as_json(command("pick", run, "--max-ms", cheapest["latency_ms"], "--json"))["latency_ms"]
        == cheapest["latency_ms"]
    )
    assert_refused(command("pick", run, "--max-ms", 0.001), "nearest miss")
    again = as_json(command("remeasure", run, *VIRTUAL, "--millivolts", 1800, "--json"))
    assert again["models"][0]["cycles"] == pytest.approx(best["cycles"], rel=0.01) and again["models"][0]["simulated"]
    assert "1800 mV" in (run / "report.html").read_text()
    assert command("export", model, "--out", tmp_path / "c").returncode == 0
    description = json.loads((tmp_path / "c" / "model.json").read_text())
    assert (description["inputs"][0]["dtype"], description["labels"][1]) == ("int16", "low")
    assert description["inputs"][0]["shape"][1] == round(0.3 * description["sample_rate"])


def test_bench_labels_its_figures_as_simulated(tmp_path):
    (tmp_path / "m.tflite").write_bytes(small_model())
    result = as_json(command("bench", tmp_path / "m.tflite", *VIRTUAL, "--json"))
    assert result.keys() >= BENCH_KEYS and result["simulated"] and result["matches_reference"]
    shown = command("bench", tmp_path / "m.tflite", *VIRTUAL).stdout
    assert "simulated" in shown and "measured" not in shown and "DEPTHWISE_CONV_2D" in shown


def test_bad_data_is_named(tones, tmp_path):
    def evolve(*arguments):
        return command("evolve", *arguments, *VIRTUAL, "--out", tmp_path / "run")

    assert_refused(evolve(tmp_path / "nowhere"), "no folder", "nowhere")
    assert_refused(evolve(tones, "--classes", "low,hihg"), "'hihg'", "did you mean 'high'")
    assert_refused(evolve(tones, "--classes", "low"), "at least two classes")
    assert_refused(evolve(tones, "--minutes", -1), "minutes", "greater than 0")
    assert_refused(command("evolve", tones, *VIRTUAL, "--out", tones), "is not a run")
    (tones / "low" / "broken.wav").write_bytes(b"RIFF" + bytes(30))
    assert_refused(evolve(tones), "broken.wav", "cannot be read")
    (tones / "low" / "broken.wav").unlink()
    (tones / "rare").mkdir()
    (tones / "low" / "s0_nohash_0.wav").rename(tones / "rare" / "only.wav")
    assert_refused(evolve(tones), "too few examples", "'rare'")


@pytest.mark.parametrize(
    ("content", "cause"), [(small_model()[:900], "damaged"), (b"", "not a .tflite"), (None, "No such file")]
)
def test_a_bad_model_is_named(tmp_path, content, cause):
    path = tmp_path / "model.tflite"
    if content is not None:
        path.write_bytes(content)
    for arguments in (("bench", path, *VIRTUAL), ("export", path, "--out", tmp_path), ("evaluate", path, tmp_path)):
        assert_refused(command(*arguments, "--json"), "model.tflite", cause)


@pytest.mark.skipif(sys.platform != "linux", reason="needs process groups")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_stopped_search_leaves_no_process_and_resumes(tones, tmp_path, how):
    run = tmp_path / "run"
    search = [tones, *VIRTUAL, "--candidates", "6", "--workers", "1", "--out", run, "--json"]
    line = [sys.executable, "-m", "host.evolve", *search]
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores them
    with subprocess.Popen(
        line, cwd=ROOT, start_new_session=True, preexec_fn=heed_interrupts, stderr=subprocess.PIPE, text=True
    ) as process:
        while not (kept := confirmed(run)):
            assert process.poll() is None
            time.sleep(0.1)
        assert_refused(command("evolve", *search), "another search")
        (os.killpg if how == "SIGINT" else os.kill)(process.pid, getattr(signal, how))
        assert "Traceback" not in process.communicate(timeout=30)[1]  # it returns once every child is gone too
    if how == "SIGINT":  # a killed search has a report only if it ran long enough to refresh one
        assert (run / "report.html").exists()
    assert as_json(command("evolve", *search))["candidates"] == 8
    assert set(kept) <= set(confirmed(run))


def confirmed(run):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{run}/run.sqlite?mode=ro", uri=True)) as store,
    ):
        return store.execute("SELECT id, fitness FROM candidates WHERE state = 'confirmed'").fetchall()
