"""Sensor recordings, as windows of rows."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from codegen.kernels.audio import WINDOW_SIZES
from host.data.catalogue import Catalogue
from host.data.dataset import Dataset, Form
from host.data.options import DataOptions
from host.data.reading import ArrayReader, Files
from host.kinds.frames import SIGNAL_GAIN_DB, vary_frames
from host.kinds.kind import PRESETS, Kind, Variation, values_up_to
from host.kinds.series.front_ends import raw, spectrum, with_scaling
from host.kinds.series.reading import SeriesArrayReader, holds_rows, read_sheets, series_files
from host.kinds.series.streams import Rows
from host.kinds.series.turning import axis_triples, turned
from host.space.front_end import FrontEnd


def column_words(form: Form) -> str:
    return ", ".join(form.columns) if form.columns else f"{form.shape[1]} columns"


class Series(Kind):
    name = "series"
    dtype = "float32"
    example_axes = 2
    array_axes = (2, 3)
    suffixes = (".csv", ".tsv", ".cbor")
    vague_suffixes = (".txt", ".log", ".dat", ".json")
    front_ends = (raw, spectrum)
    default_space = PRESETS / "series.toml"
    usual_copies = 6
    medium = Rows

    def describe(self, form: Form) -> str:
        return f"windows of {form.shape[0]} rows of {column_words(form)}"

    def recognises(self, path: Path) -> bool:
        return path.suffix.lower() in self.vague_suffixes and holds_rows(path)

    def read_files(self, paths: Sequence[Path], tests: Container[Path], options: DataOptions) -> Files:
        return series_files(read_sheets(paths), {str(path) for path in paths if path in tests}, options)

    def takes_array(self, x: np.ndarray, sample_rate: np.ndarray | None) -> bool:
        return True

    def read_arrays(
        self, parts: Mapping[str, np.ndarray], sample_rate: np.ndarray | None, options: DataOptions
    ) -> ArrayReader:
        return SeriesArrayReader(parts, options)

    def complete(self, dataset: Dataset, found: Catalogue) -> Dataset:
        return with_scaling(dataset)

    def flaws(self, examples: np.ndarray) -> dict[str, np.ndarray]:
        if examples.shape[1] == 1:
            return {}
        return {"constant": np.all(examples == examples[:, :1], axis=(1, 2))}

    def useful_values(self, setting: str, values: list[int], dataset: Dataset) -> list[int]:
        if setting == "window":
            return values_up_to(values, max(dataset.form.shape[0], WINDOW_SIZES[0]))
        return values

    def vary_features(
        self, codes: np.ndarray, front_end: FrontEnd, blank: int, random: np.random.Generator
    ) -> np.ndarray:
        return vary_frames(codes, front_end, blank, SIGNAL_GAIN_DB, random)

    def variation(self, dataset: Dataset, form: Form, random: np.random.Generator) -> Variation | None:
        triples = axis_triples(form.columns or ())
        return partial(turned, triples=triples, random=random) if triples else None
