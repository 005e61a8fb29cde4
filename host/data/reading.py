"""What a kind of data does to be read."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from host.data.dataset import Form
from host.data.options import DataOptions


class Reader(ABC):
    form: Form
    source_rate_hz = 0
    is_slow = False  # then several threads read

    @property
    def notes(self) -> list[str]:
        return []

    @abstractmethod
    def examples(self, name: str, part: str) -> np.ndarray:
        """One or more along the first axis. Raises InputError."""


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

    def examples(self, name: str, part: str) -> np.ndarray:
        source, _, index = name.rstrip("]").partition("[")
        return self.convert(self.parts[source][int(index)], part)

    @abstractmethod
    def convert(self, values: np.ndarray, part: str) -> np.ndarray:
        """The examples in one entry of an array."""


class Readable(ABC):
    name: ClassVar[str]
    array_axes: ClassVar[Container[int]]  # with the one for the examples

    def takes_suffix(self, suffix: str) -> bool:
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
