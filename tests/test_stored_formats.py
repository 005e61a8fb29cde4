"""Runs as each format version stored them, whole and damaged. The stored files never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import numpy as np
import pytest

import evoboard
from host.report.summary import summarise
from host.store.run_folder import locked_run
from host.store.run_store import RunStore
from tests.support import assert_refused, command

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=[1, 2])
def run(request, tmp_path):
    shutil.copy(STORED / f"run_{request.param}.sqlite", tmp_path / "run.sqlite")
    return tmp_path


def assert_contains(new, old):
    if isinstance(old, dict):
        for key in old:
            assert_contains(new[key], old[key])
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_contains(new_item, old_item)
    else:
        assert new == pytest.approx(old)


def test_a_stored_run_opens_whole_and_is_left_as_it_is(run):
    before = (run / "run.sqlite").read_bytes()
    assert_contains(evoboard.report(run), json.loads((STORED / "summary_1.json").read_text()))
    assert (run / "run.sqlite").read_bytes() == before
    tones = 0.3 * np.sin(2 * np.pi * np.outer((1800, 400), np.arange(2400)) / 8000)
    noisy = tones + np.random.default_rng(5).normal(0, 0.02, tones.shape)
    scores = evoboard.evaluate(run / "best.tflite", {"x": noisy, "y": ["high", "low"], "sample_rate": 8000})
    assert scores["confusion_matrix"] == [[1, 0], [0, 1]]


def test_a_writer_migrates_the_file_and_loses_nothing(run):
    with closing(RunStore(run)) as store:
        before = summarise(store)
    RunStore(run, is_writer=True).close()
    with closing(RunStore(run)) as store, closing(sqlite3.connect(run / "run.sqlite")) as database:
        assert summarise(store) == before and store.weights(before.best.candidate.id)
        assert database.execute("PRAGMA user_version").fetchone() == (2,)


def test_a_damaged_model_never_replaces_a_good_file(run):
    evoboard.report(run)
    good, stored = (run / "best.tflite").read_bytes(), (run / "run.sqlite").read_bytes()
    with closing(sqlite3.connect(run / "run.sqlite")) as database, database:
        database.execute("UPDATE models SET tflite = ? WHERE tflite = ?", (good[:-9] + bytes(9 * [7]), good))
    assert (run / "run.sqlite").read_bytes() != stored
    for name in ("pick", "report"):
        assert_refused(command(name, run), "damaged")
    assert (run / "best.tflite").read_bytes() == good


def test_damage_anywhere_gives_a_message_or_a_sound_model(run):
    good, stored = Path(evoboard.pick(run)["path"]).read_bytes(), (run / "run.sqlite").read_bytes()
    refused = 0
    for seed in range(150):
        random, content = Random(seed), bytearray(stored)
        start, count = random.randrange(len(content)), random.choice([1, 16, 4096])
        content[start : start + count] = random.randbytes(count)
        (run / "run.sqlite").write_bytes(content[: start if seed % 10 == 0 else len(stored)])
        try:
            evoboard.pick(run)
        except evoboard.InputError:
            refused += 1
        assert (run / "best.tflite").read_bytes() == good
    assert refused > 15


def test_nothing_is_written_while_another_command_holds_the_run(run):
    with locked_run(run):
        assert "Left" in command("report", run).stdout
        assert_refused(command("pick", run), "is writing to")
        assert {path.name for path in run.iterdir()} == {"run.sqlite", ".lock"}
    path = evoboard.pick(run)["path"]
    with locked_run(run):
        assert evoboard.pick(run)["path"] == path
