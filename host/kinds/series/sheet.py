"""The columns of one sensor file, whatever its format."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from host.records.errors import InputError

MAX_FILE_BYTES = 256 << 20
MAX_VALUE = 1e30
PERSON_NAME = re.compile(r"(sub|subj|subject|user|person|participant|patient)( ?id)?")
LABEL_NAME = re.compile(r"(label|class|activity|target)( ?id)?")


def name_key(name: str) -> str:
    """Letter case and punctuation do not tell columns apart."""
    return " ".join(re.split(r"[\W_]+", unicodedata.normalize("NFC", name).casefold())).strip()


def require_small(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str  # empty in a file without a header
    values: np.ndarray  # numbers, seconds, or places in `words`
    words: list[str] | None = None  # of a column of text
    unit: str = ""
    is_time: bool = False  # written as dates or times of day
    problem: str | None = None  # it matters only if the column is used

    @property
    def key(self) -> str:
        return name_key(self.name)

    @property
    def is_numeric(self) -> bool:
        return self.words is None and not self.is_time

    def numbers(self) -> np.ndarray:
        if self.problem:
            raise InputError(self.problem)
        return self.values


@dataclass(frozen=True, kw_only=True)
class Sheet:
    path: Path
    columns: list[Column]
    left_out: list[str] = field(default_factory=list)  # lines, each with its reason

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @property
    def has_header(self) -> bool:
        return any(column.name for column in self.columns if not column.is_time)

    @property
    def person_column(self) -> Column | None:
        return next((column for column in self.columns if PERSON_NAME.fullmatch(column.key)), None)

    @property
    def person(self) -> str | None:
        """Of the first row."""
        column = self.person_column
        return column.words[column.values[0]].casefold() if column and column.words else None

    def named(self, name: str) -> Column:
        for column in self.columns:
            if column.key == name_key(name):
                return column
        names = ", ".join(column.name for column in self.columns) if self.has_header else "numbers without a header"
        raise InputError(f"{self.path}: it has no column {name!r}, only {names}")

    def rows(self, chosen: slice) -> Sheet:
        return replace(self, columns=[replace(column, values=column.values[chosen]) for column in self.columns])

    def without(self, unwanted: Column) -> Sheet:
        return replace(self, columns=[column for column in self.columns if column is not unwanted])
