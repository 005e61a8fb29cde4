"""Decodes a split catalogue into a Dataset of examples."""

import itertools
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from host.data.catalogue import Catalogue, Entry, Target, array_digest
from host.data.dataset import Dataset, Origins
from host.data.seen import seen_in
from host.data.splitting import Split
from host.records.errors import InputError, unreadable_files
from host.records.wording import counted

ENTRIES_AT_ONCE = 16
MAX_EXAMPLE_VALUES = 250_000


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    target: Target
    values: np.ndarray
    recording: str
    person: str | None = None
    word: str | None = None


def empty_dataset(found: Catalogue, task: str, folder: Path) -> Dataset:
    return Dataset(
        folder=folder,
        form=found.reader.form,
        task=task,
        labels=found.labels,
        fingerprint=found.fingerprint,
        source_rate_hz=found.reader.source_rate_hz,
    )


def decode_examples(
    dataset: Dataset, found: Catalogue, split: Split, parts: Sequence[str], made_up: Callable[[str], Iterable[Example]]
) -> Dataset:
    """Fills an empty dataset. `made_up` gives a part's further examples."""
    shape = dataset.form.shape
    if math.prod(shape) > MAX_EXAMPLE_VALUES:
        raise InputError(f"an example of the shape {shape} is over the limit of {MAX_EXAMPLE_VALUES:,} values")
    failures: list[str] = []
    part_of: dict[bytes, str] = {}
    indices = {label: index for index, label in enumerate(found.labels)}
    counts = dict.fromkeys(parts, 0)
    repeats = 0
    for part in reversed(parts):  # an example that is in two parts stays out of the one that trains
        targets = []
        origins = Origins(recordings=[], people=[])
        examples = itertools.chain(_examples(found, split, part, failures), made_up(part))
        with dataset.examples_file(part).open("wb") as file:
            for example in examples:
                values, target = example.values, example.target
                may_be_copy = not found.keeps_copies and np.any(values != values[0])
                if may_be_copy and part_of.setdefault(array_digest(values), part) != part:
                    repeats += 1
                    continue
                file.write(values.tobytes())
                targets.append(indices[target] if isinstance(target, str) else target)
                origins.recordings.append(example.recording)
                origins.people.append(example.person or example.recording)
                origins.words.append(example.word or "")
        dataset.origins_file(part).write_text(json.dumps(vars(origins)))
        np.save(dataset.targets_file(part), np.array(targets, np.int32 if indices else np.float64))
        counts[part] = len(targets)
    if failures:
        raise unreadable_files(failures)
    notes = [*split.notes, *found.notes, *found.reader.notes]
    if repeats:
        notes.append(
            counted(
                repeats,
                "example repeats one of another part, and is left out",
                "examples repeat ones of another part, and are left out",
            )
        )
    return replace(dataset, notes=notes, counts=counts, seen=seen_in(split))


def read_each[Content](
    entries: Sequence[Entry], read: Callable[[Entry], Content], failures: list[str], *, in_threads: bool
) -> Iterator[tuple[Entry, Content]]:
    """What cannot be read is added to `failures`."""

    def attempt(entry: Entry) -> Content | None:
        try:
            return read(entry)
        except InputError as error:
            failures.append(str(error))
            return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(entries), ENTRIES_AT_ONCE):
            chunk = entries[start : start + ENTRIES_AT_ONCE]
            contents = pool.map(attempt, chunk) if in_threads else map(attempt, chunk)
            for entry, content in zip(chunk, contents, strict=True):
                if content is not None:
                    yield entry, content


def _examples(found: Catalogue, split: Split, part: str, failures: list[str]) -> Iterator[Example]:
    def read(entry: Entry) -> np.ndarray:
        return found.reader.examples(entry.name, part)

    for entry, examples in read_each(split.entries[part], read, failures, in_threads=found.reader.is_slow):
        recording = found.short_name(entry)
        for values in examples:
            yield Example(target=entry.target, values=values, recording=recording, person=entry.kin, word=entry.word)
