"""Labelled recordings before they are split, and the choice of classes among them."""

import difflib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from host.data.dataset import Form
from host.records.errors import InputError

UNKNOWN, SILENCE, NOISE_FOLDER = "_unknown_", "_silence_", "_background_noise_"
PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
MAX_CLASSES = 1000


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # a path, or the place in an array
    label: str
    part: str | None
    group: str | None  # its speaker or subject
    digest: bytes  # of the content


class Reader(Protocol):
    form: Form
    source_rate_hz: int

    @property
    def notes(self) -> list[str]: ...

    def examples(self, name: str, part: str) -> np.ndarray:
        """One or more along the first axis. Raises InputError."""


@dataclass(frozen=True)
class Catalogue:
    labels: list[str]
    entries: list[Entry]
    reader: Reader
    given_parts: set[str]
    noise: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unused_words: list[str] = field(default_factory=list)

    @property
    def makes_silence(self) -> bool:
        return SILENCE in self.labels and bool(self.noise) and all(e.label != SILENCE for e in self.entries)

    @property
    def fingerprint(self) -> str:
        entries = sorted((e.label, e.part or "", e.group or "", e.digest) for e in self.entries)
        return hashlib.sha256(repr((entries, [file_digest(path) for path in self.noise])).encode()).hexdigest()[:16]


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def array_digest(values: np.ndarray) -> bytes:
    return hashlib.sha256(values.tobytes()).digest()


def match_classes(labels: Sequence[str], words: list[str], *, has_noise: bool, allow_absent: bool) -> dict[str, str]:
    """The label of each word that is used."""
    if len(labels) > MAX_CLASSES:
        raise InputError(f"there are {len(labels):,} classes, and the limit is {MAX_CLASSES:,}")
    if len(set(labels)) < len(labels):
        raise InputError(f"the class {max(labels, key=labels.count)!r} is listed twice")
    label_of = {}
    for label in labels:
        matches = [word for word in words if word.casefold() == label.casefold()]
        if label in words or len(matches) == 1:
            label_of[label if label in words else matches[0]] = label
        elif allow_absent or label == UNKNOWN or (label == SILENCE and has_noise):
            continue
        elif label == SILENCE:
            raise InputError(f"{SILENCE} needs recordings in a folder called {NOISE_FOLDER} or {SILENCE}")
        else:
            close = difflib.get_close_matches(label, words, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(words)}"
            raise InputError(f"there is no class {label!r}; {hint}")
    others = dict.fromkeys((word for word in words if word != SILENCE), UNKNOWN) if UNKNOWN in labels else {}
    return others | label_of
