"""Each built-in space, with a description of data that it suits."""

from pathlib import Path

from host.data.dataset import Dataset, Form
from host.search.settings import load_settings


def space(form, **options):
    scaling = {"centres": (0.5,) * form.shape[-1], "spreads": (2.0,) * form.shape[-1]} if len(form.shape) == 2 else {}
    dataset = Dataset(Path(), form, list("abc"), source_rate_hz=16000, **scaling)
    return load_settings(None, options).plan(dataset, 1).pool, dataset


SPACES = {
    "audio": space(Form("audio", (16000,), 16000)),
    "short audio": space(Form("audio", (1600,), 16000)),
    "series": space(Form("series", (100, 3))),
    "short series": space(Form("series", (5, 1))),
    "table": space(Form("table", (1, 7))),
    "image": space(Form("image", (30, 41, 3))),
    "paper 1d": space(Form("audio", (4000,), 16000), preset="paper", pool="1d"),
    "paper 2d": space(Form("audio", (16000,), 16000), preset="paper"),
}
SPACES["paper 2d"][0].genes["stft"] = {"sample_rate": [6000], "n_fft": [64, 96], "hop": [160]}  # each is converted once
