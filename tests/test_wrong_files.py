"""`evaluate` names the files that a model got wrong, the worst first."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import evoboard
from codegen.graph import Tensor
from tests.support import command
from tests.test_foreign_models import FLOAT, brightness_model, write_model


def test_a_classifiers_mistakes_go_by_the_lead_of_the_wrong_answer(tmp_path):
    levels = {"dark": (20, 60, 140, 250), "light": (80, 190, 230)}
    for label in levels:
        (tmp_path / "shades" / label).mkdir(parents=True)
        for level in levels[label]:
            pixels = np.random.default_rng(level).integers(level - 4, level + 5, (12, 12), np.uint8)
            Image.fromarray(pixels).save(tmp_path / "shades" / label / f"level_{level}.png")
    model = brightness_model(tmp_path / "m.tflite", Tensor((1, 12, 12, 1), FLOAT), 0.5)
    wrong = evoboard.evaluate(model, tmp_path / "shades", classes=["light", "dark"], input_range=(0, 1))["wrong_files"]
    assert [(Path(each["file"]).stem, each["label"], each["answer"], each["wrong_share"]) for each in wrong] == [
        ("level_250", "dark", "light", 1),
        ("level_80", "light", "dark", 1),
        ("level_140", "dark", "light", 1),
    ]
    shown = command("evaluate", model, tmp_path / "shades", "--classes", "light,dark", "--input-range", 0, 1).stdout
    assert shown.index("level_250") < shown.index("level_80") < shown.index("level_140") and "level_60" not in shown


def test_a_regressions_mistakes_go_by_their_size(tmp_path):
    x = np.linspace(0.5, 9.5, 20)
    y = 2 * x + np.bincount([3, 11, 17], [1.5, -4, 0.5], len(x))
    model = write_model(tmp_path / "m.tflite", Tensor((1, 1), FLOAT), [[2.0]], [0.0])
    wrong = evoboard.evaluate(model, {"x": x[:, None], "y": y})["wrong_files"]
    assert [each["target"] - each["answer"] for each in wrong[:3]] == pytest.approx([-4, 1.5, 0.5], abs=1e-4)
