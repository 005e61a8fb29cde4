"""Each built-in space, with a description of data that it suits."""

import tempfile
from pathlib import Path

import numpy as np

from host.data.dataset import PARTS, Dataset
from host.kinds.audio.reading import clip_form
from host.kinds.image.reading import image_form
from host.kinds.series.reading import window_form
from host.kinds.table import row_form
from host.search.settings import load_settings

FOLDER = tempfile.TemporaryDirectory(prefix="evoboard-")


def space(form, task="classify", **options):
    scaling = {"centres": (0.5,) * form.shape[-1], "spreads": (2.0,) * form.shape[-1]} if len(form.shape) == 2 else {}
    counts = dict.fromkeys(PARTS, 100)
    folder = Path(FOLDER.name)
    dataset = Dataset(
        folder=folder, form=form, task=task, labels=list("abc"), counts=counts, source_rate_hz=16000, **scaling
    )
    np.save(dataset.targets_file("train"), np.arange(100) % 3)
    return load_settings(None, options).plan(dataset, 1).pool, dataset


SPACES = {
    "audio": space(clip_form(16000)),
    "short audio": space(clip_form(1600)),
    "series": space(window_form(100, 3)),
    "short series": space(window_form(5, 1)),
    "table": space(row_form(7)),
    "image": space(image_form(30, 41, 3)),
    "paper 1d": space(clip_form(4000), preset="paper", pool="1d"),
    "paper 2d": space(clip_form(16000), preset="paper"),
}
SPACES["paper 2d"][0].genes["stft"] = {"sample_rate": [6000], "n_fft": [64, 96], "hop": [160]}
