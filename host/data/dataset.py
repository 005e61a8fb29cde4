"""Decoded examples on disk, which every process can read."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from codegen.metadata import Reading, Seen

PARTS = ("train", "validation", "test")
BATCH_BYTES = 8 << 20
MAX_BATCH_EXAMPLES = 2048


@dataclass(frozen=True, kw_only=True)
class Form:
    """One example, as a dataset holds it or a model takes it."""

    kind: str
    dtype: str
    shape: tuple[int, ...]  # samples; rows and columns; or height, width and colours
    sample_rate: int | None = None
    row_rate_hz: float | None = None  # of sensor rows, by their time stamps
    columns: tuple[str, ...] | None = None
    pixel_scale: float = 1.0  # a pixel's value is (code - zero point) * scale
    pixel_zero_point: int = 0
    pixel_range: tuple[int, int] | None = None  # the values of 16-bit images that become 0 and 255

    def read_batches(self, file: BinaryIO) -> Iterator[np.ndarray]:
        """Read, not mapped, so that gigabytes of clips never count against a process."""
        dtype = np.dtype(self.dtype)
        size = math.prod(self.shape)
        count = min(MAX_BATCH_EXAMPLES, max(1, BATCH_BYTES // (size * dtype.itemsize)))
        with file:
            while len(values := np.fromfile(file, dtype, count * size)):
                yield values.reshape(-1, *self.shape)


@dataclass(frozen=True, kw_only=True)
class Origins:
    """For each example, the name of its recording, and of its person or else of its recording again."""

    recordings: list[str]
    people: list[str]
    words: list[str] = field(default_factory=list)  # its label in the data


@dataclass(frozen=True, kw_only=True)
class Dataset:
    folder: Path
    form: Form
    task: str
    labels: list[str] = field(default_factory=list)
    fingerprint: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    source_rate_hz: int = 0
    device_rate_hz: int | None = None  # at which a model of clips must take them; otherwise its genes choose
    centres: tuple[float, ...] = ()  # of each column in the training part
    spreads: tuple[float, ...] = ()
    false_alarms_per_hour: float = 1.0  # what a detector may raise
    seen: Seen | None = None
    reading: Reading | None = None
    fold_counts: tuple[dict[str, int], ...] = ()  # where cross-validation stands in for a test part
    prefix: str = ""  # of its files

    def fold(self, index: int) -> Dataset:
        return replace(self, counts=self.fold_counts[index], fold_counts=(), prefix=fold_prefix(index))

    def batches(self, part: str) -> Iterator[np.ndarray]:
        yield from self.form.read_batches(self.examples_file(part).open("rb"))

    def examples_file(self, part: str) -> Path:
        return self.folder / f"{self.prefix}{part}.examples"

    def targets_file(self, part: str) -> Path:
        return self.folder / f"{self.prefix}{part}_targets.npy"

    def origins_file(self, part: str) -> Path:
        return self.folder / f"{self.prefix}{part}_origins.json"

    def targets(self, part: str) -> np.ndarray:
        """For each example, the index of its label, or its number."""
        return np.load(self.targets_file(part))

    def origins(self, part: str) -> Origins:
        return Origins(**json.loads(self.origins_file(part).read_bytes()))


def fold_prefix(index: int) -> str:
    return f"fold_{index}_"
