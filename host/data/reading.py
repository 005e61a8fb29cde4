"""What a kind of data does to be read."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from host.data.dataset import Form
from host.data.options import DataOptions


class Reader(ABC):
    form: Form
    source_rate_hz = 0
    is_slow = False  # then several threads read
    repeats_by_chance = False  # whether different examples may well be equal
    roles: Mapping[str, str] = MappingProxyType({})  # of the columns in its files

    @property
    def notes(self) -> list[str]:
        return []

    def traits(self, name: str) -> dict[str, float]:
        """Of a recording, such as its length. None of them should tell its class."""
        return {}

    def ranges(self) -> np.ndarray | None:
        """The least and greatest value of each column, for a kind that has columns."""
        return None

    @abstractmethod
    def examples(self, name: str, part: str) -> np.ndarray:
        """One or more along the first axis. Raises InputError."""

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        """The whole recording as a stream, for a kind that has a medium."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Files:
    reader: Reader
    digests: list[bytes]  # of each file's content
    people: Sequence[str | None] | None = None  # where the files name them inside


class ArrayReader(Reader):
    """Its form follows from the training part alone."""

    def __init__(self, parts: Mapping[str, np.ndarray]) -> None:
        self.parts = parts
        self.training = parts["train"] if "train" in parts else next(iter(parts.values()))

    def column_ranges(self) -> np.ndarray:
        rows = [values.reshape(-1, self.form.shape[-1]) for values in self.parts.values()]
        return value_ranges(rows)

    def values(self, name: str) -> np.ndarray:
        source, _, index = name.rstrip("]").rpartition("[")
        return self.parts[source][int(index)]

    def examples(self, name: str, part: str) -> np.ndarray:
        return self.convert(self.values(name), part)

    @abstractmethod
    def convert(self, values: np.ndarray, part: str) -> np.ndarray:
        """The examples in one entry of an array."""


def value_ranges(tables: Sequence[np.ndarray]) -> np.ndarray:
    """The least and greatest value of each column."""
    least = np.min([rows.min(axis=0) for rows in tables], axis=0)
    greatest = np.max([rows.max(axis=0) for rows in tables], axis=0)
    return np.stack([least, greatest], axis=1)


class Readable(ABC):
    name: ClassVar[str]
    array_axes: ClassVar[Container[int]]  # with the one for the examples
    suffixes: ClassVar[Container[str]] = ()  # of its files
    vague_suffixes: ClassVar[Container[str]] = ()  # which notes have too
    takes_other_files: ClassVar[bool] = False  # those in a class's folder whose suffix no kind knows

    def recognises(self, path: Path) -> bool:
        """Whether a file with a vague suffix holds this kind of data."""
        return False

    def read_files(self, paths: Sequence[Path], tests: Container[Path], options: DataOptions) -> Files:
        """The `tests` must not shape the examples."""
        raise NotImplementedError

    @abstractmethod
    def takes_array(self, x: np.ndarray, sample_rate: np.ndarray | None) -> bool:
        """Whether the array looks like this kind."""

    @abstractmethod
    def read_arrays(
        self, parts: Mapping[str, np.ndarray], sample_rate: np.ndarray | None, options: DataOptions
    ) -> ArrayReader: ...
