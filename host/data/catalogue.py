"""Recordings and their targets, before they are split."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from host.data.reading import Reader

NOISE_FOLDER = "_background_noise_"
PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}

SPLIT_VERSION = 2  # of the rules that split and decode; a model or run of other rules had other parts
MIN_DISPUTED_SHARE, MAX_DISTINCT_SHARE = 0.02, 0.5

Target = str | float  # a label, or a number


@dataclass(frozen=True, kw_only=True)
class Targets:
    """What a task makes of the data's words, which are the names of its folders or the values of its y."""

    labels: list[str]
    by_word: Mapping[str, Target]  # a word that is not here is not used
    without_word: Target | None = None  # of files outside any folder. Such a task reads label files too


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    name: str  # a path, or the place in an array
    target: Target
    part: str | None
    group: str | None  # its speaker or subject
    digest: bytes  # of the content
    word: str | None = None  # its label in the data, which may be one of several with the same target
    original: str | None = None  # the name that it shares with the same recording in other formats

    @property
    def kin(self) -> str | None:
        """Entries with the same one stay in one part."""
        return self.group or self.original

    @property
    def stratum(self) -> str:
        """Each part gets its share of each stratum."""
        return self.target if isinstance(self.target, str) else ""


@dataclass(frozen=True, kw_only=True)
class Catalogue:
    labels: list[str]
    entries: list[Entry]
    reader: Reader
    given_parts: set[str]
    noise: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unused_words: list[str] = field(default_factory=list)
    root: Path | None = None
    keeps_copies: bool = False  # equal examples are then examples of their own
    is_for_scoring: bool = False  # no class is then capped

    def short_name(self, entry: Entry) -> str:
        """Within the data's folder. A table may have millions of entries, so it takes no Path apart."""
        return entry.name.removeprefix(f"{self.root}{os.sep}").replace(os.sep, "/") if self.root else entry.name

    @property
    def fingerprint(self) -> str:
        entries = sorted((entry.target, entry.part or "", entry.kin or "", entry.digest) for entry in self.entries)
        noise = [file_digest(path) for path in self.noise]
        return hashlib.sha256(repr((SPLIT_VERSION, entries, noise)).encode()).hexdigest()[:16]


def with_chance_repeats(found: Catalogue) -> Catalogue:
    """Where a table's columns have few values, its rows repeat by chance, even with different answers."""
    strata = defaultdict(set)
    for entry in found.entries:
        strata[entry.digest].add(entry.stratum)
    count = len(found.entries)
    disputed = sum(len(strata[entry.digest]) > 1 for entry in found.entries)
    if disputed <= MIN_DISPUTED_SHARE * count and len(strata) > MAX_DISTINCT_SHARE * count:
        return found
    entries = [
        replace(entry, digest=hashlib.sha256(entry.digest + index.to_bytes(8)).digest())
        for index, entry in enumerate(found.entries)
    ]
    note = f"only {len(strata):,} of the {count:,} rows differ; each counts as an example of its own"
    return replace(found, entries=entries, keeps_copies=True, notes=[*found.notes, note])


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def probe_order(paths: Sequence[Path], digests: Sequence[bytes], tests: Container[Path]) -> list[Path]:
    """A shuffle that depends on neither names nor a seed, without the test part if there is anything else."""
    shuffled = [path for _, path in sorted(zip(digests, paths, strict=True))]
    return [path for path in shuffled if path not in tests] or shuffled


def array_digest(values: np.ndarray) -> bytes:
    return hashlib.sha256(values.tobytes()).digest()
