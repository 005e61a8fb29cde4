"""Rows of features, one for each example."""

from collections.abc import Mapping

import numpy as np

from host.data.catalogue import Catalogue
from host.data.dataset import Dataset, Form
from host.data.options import DataOptions
from host.data.reading import ArrayReader
from host.kinds.kind import PRESETS, Kind
from host.kinds.series import column_words
from host.kinds.series.front_ends import raw, with_scaling

MAX_COLUMNS = 64  # wider rows of like columns are signals
PROBED_ROWS = 2000
UNLIKE_SPREADS = 10


def row_form(width: int, columns: tuple[str, ...] | None = None) -> Form:
    return Form(kind=Table.name, dtype=Table.dtype, shape=(1, width), columns=columns)


class RowReader(ArrayReader):
    repeats_by_chance = True

    def __init__(self, parts: Mapping[str, np.ndarray], columns: tuple[str, ...] | None = None) -> None:
        super().__init__(parts)
        self.form = row_form(self.training[0].size, columns)

    def ranges(self) -> np.ndarray:
        return self.column_ranges()

    def convert(self, values: np.ndarray, part: str) -> np.ndarray:
        return values.reshape(1, 1, -1).astype(np.float32)


class Table(Kind):
    name = "table"
    dtype = "float32"
    example_axes = 2
    array_axes = range(1, 9)
    front_ends = (raw,)
    default_space = PRESETS / "table.toml"

    def describe(self, form: Form) -> str:
        return f"rows of {column_words(form)}"

    def takes_array(self, x: np.ndarray, sample_rate: np.ndarray | None) -> bool:
        if x.ndim != 2:
            return x.ndim == 1
        spreads = x[:: 1 + len(x) // PROBED_ROWS].std(axis=0)
        return x.shape[1] <= MAX_COLUMNS or spreads.max() > UNLIKE_SPREADS * np.median(spreads)

    def read_arrays(
        self, parts: Mapping[str, np.ndarray], sample_rate: np.ndarray | None, options: DataOptions
    ) -> ArrayReader:
        return RowReader(parts)

    def complete(self, dataset: Dataset, found: Catalogue) -> Dataset:
        return with_scaling(dataset)
