"""Runs as each format version stored them. These files never change."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import evoboard


def test_a_run_of_format_1_opens_whole(tmp_path):
    shutil.copy(Path(__file__).with_name("stored") / "run_1.sqlite", tmp_path / "run.sqlite")
    summary = evoboard.report(tmp_path)
    assert summary["states"] == {"confirmed": 2, "rejected": 1} and summary["search"]["classes"] == ["high", "low"]
    assert (summary["best"]["cycles"], summary["best"]["fitness"]) == (51_728, pytest.approx(0.729779))
    tones = 0.3 * np.sin(2 * np.pi * np.outer((1800, 400), np.arange(2400)) / 8000)
    noisy = tones + np.random.default_rng(5).normal(0, 0.02, tones.shape)
    scores = evoboard.evaluate(tmp_path / "best.tflite", {"x": noisy, "y": ["high", "low"], "sample_rate": 8000})
    assert scores["confusion_matrix"] == [[1, 0], [0, 1]]
