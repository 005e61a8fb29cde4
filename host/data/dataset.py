"""Decoded examples on disk, which every process can read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

Kind = Literal["audio", "series", "table", "image"]
PARTS = ("train", "validation", "test")
DTYPES = {"audio": np.int16, "series": np.float32, "table": np.float32, "image": np.uint8}
BATCH_BYTES = 8 << 20
MAX_BATCH_EXAMPLES = 2048


@dataclass(frozen=True)
class Form:
    """One example, as a dataset holds it or a model takes it."""

    kind: Kind
    shape: tuple[int, ...]  # samples; rows and columns; or height, width and colours
    sample_rate: int | None = None
    columns: tuple[str, ...] | None = None
    pixel_scale: float = 1.0  # a pixel's value is (code - zero point) * scale
    pixel_zero_point: int = 0

    def __str__(self) -> str:
        if self.sample_rate:
            return f"clips of {self.shape[0] / self.sample_rate:g} s"
        if self.kind == "image":
            return f"{'grey' if self.shape[2] == 1 else 'colour'} images of {self.shape[1]} by {self.shape[0]}"
        columns = ", ".join(self.columns) if self.columns else f"{self.shape[1]} columns"
        return f"rows of {columns}" if self.kind == "table" else f"windows of {self.shape[0]} rows of {columns}"


@dataclass(frozen=True)
class Dataset:
    folder: Path
    form: Form
    labels: list[str]
    fingerprint: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    source_rate_hz: int = 0
    centres: tuple[float, ...] = ()  # of each column in the training part
    spreads: tuple[float, ...] = ()

    def batches(self, part: str) -> Iterator[np.ndarray]:
        yield from self.read_batches(self.examples_file(part).open("rb"))

    def read_batches(self, file: BinaryIO) -> Iterator[np.ndarray]:
        """Read, not mapped, so that gigabytes of clips never count against a process."""
        dtype, size = np.dtype(DTYPES[self.form.kind]), math.prod(self.form.shape)
        count = min(MAX_BATCH_EXAMPLES, max(1, BATCH_BYTES // (size * dtype.itemsize)))
        with file:
            while len(values := np.fromfile(file, dtype, count * size)):
                yield values.reshape(-1, *self.form.shape)

    def examples_file(self, part: str) -> Path:
        return self.folder / f"{part}.examples"

    def targets(self, part: str) -> np.ndarray:
        return np.load(self.folder / f"{part}_targets.npy")

    def training_noise(self) -> np.ndarray:
        return np.load(self.folder / "noise.npy")
