"""Decides which recordings train, validate and test."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from host.data.catalogue import SILENCE, UNKNOWN, Catalogue, Entry
from host.data.dataset import PARTS, Dataset
from host.records.errors import InputError

SHARES = {"train": 0.7, "validation": 0.15, "test": 0.15}
MIN_EXAMPLES = {"train": 6, "validation": 1, "test": 1}
UNKNOWN_PER_KEYWORD = {"train": 3, "validation": 1, "test": 1}


@dataclass(frozen=True)
class Split:
    entries: dict[str, list[Entry]]
    silences: dict[str, int]  # stretches of background noise to add
    notes: list[str]


def split_catalogue(found: Catalogue) -> Split:
    unique, copy_notes = _without_copies(found.entries)
    parts = {part: [entry for entry in unique if entry.part == part] for part in PARTS}
    open_parts = [part for part in PARTS if part not in found.given_parts]
    free = [entry for entry in unique if entry.part is None]
    has_enough_groups = len({entry.group or entry.digest for entry in free}) >= len(open_parts)
    _deal(free, parts, open_parts, by_group=has_enough_groups)

    given = " and ".join(sorted(found.given_parts, reverse=True))
    notes = [f"the {given} split is the data's own"] * bool(given)
    if len(open_parts) > 1:
        groups = [len({entry.group for entry in parts[part]} - {None}) for part in open_parts]
        unit = f"speaker or subject ({' + '.join(map(str, groups))})"
        if not (has_enough_groups and any(groups)):
            unit = f"recording, as {'too few' if any(groups) else 'no'} speakers or subjects were recognised"
        notes.append(f"{', '.join(open_parts)} were split by {unit}")
    trained = {entry.group for entry in parts["train"]} - {None}
    if shared := trained & {entry.group for part in found.given_parts for entry in parts[part]}:
        notes.append(f"{len(shared)} speakers or subjects are also in the training part, which flatters the scores")
    keywords = set(found.labels) - {UNKNOWN, SILENCE}
    silences = {}
    for part, entries in parts.items():
        average = round(sum(entry.label in keywords for entry in entries) / max(1, len(keywords)))
        surplus = set([e for e in entries if e.label == UNKNOWN][average * UNKNOWN_PER_KEYWORD[part] :])
        parts[part] = [entry for entry in entries if entry not in surplus]
        silences[part] = average if found.makes_silence else 0
    return Split(parts, silences, notes + copy_notes)


def _without_copies(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """In the order of their digests, which is a shuffle that depends on neither file names nor a seed."""
    unique: dict[bytes, Entry] = {}
    disputed: dict[bytes, str] = {}
    for entry in sorted(entries, key=lambda entry: (entry.part is None, entry.part or "", entry.digest)):
        if (first := unique.setdefault(entry.digest, entry)).label != entry.label:
            disputed[entry.digest] = f"{first.name} and {entry.name}"
    copies = sum(entry.digest not in disputed for entry in entries) - len(unique) + len(disputed)
    notes = [f"{copies} recordings are copies of others, and count once"] * bool(copies)
    if disputed:
        notes.append(
            f"{len(disputed)} recordings are in several classes, and are left out, such as {min(disputed.values())}"
        )
    return [entry for digest, entry in unique.items() if digest not in disputed], notes


def require_enough_examples(dataset: Dataset) -> None:
    labels = dataset.labels
    if len(labels) < 2:
        raise InputError(f"a search needs at least two classes, but there is only {labels[0]!r}")
    counts = np.stack([np.bincount(dataset.targets(part), minlength=len(labels)) for part in PARTS], axis=1)
    least = [MIN_EXAMPLES[part] for part in PARTS]
    short = [
        f"{x!r} has {' + '.join(map(str, row))}" for x, row in zip(labels, counts, strict=True) if any(row < least)
    ]
    if short:
        raise InputError(
            f"too few examples for training + validation + test: {'; '.join(short)}. Each class needs at least "
            f"{' + '.join(map(str, least))}, and all of one speaker, subject or recording stays in one part. "
            "Add recordings, or choose other classes with --classes"
        )


def _deal(entries: list[Entry], parts: dict[str, list[Entry]], open_parts: list[str], *, by_group: bool) -> None:
    """Gives each speaker to the part that is furthest below its share of that speaker's classes."""
    groups: dict[str | bytes, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.group if by_group and entry.group else entry.digest].append(entry)
    counts: dict[str, Counter[str]] = {part: Counter() for part in open_parts}
    for group in groups.values():
        labels = [entry.label for entry in group]
        part = min(open_parts, key=lambda p: sum(counts[p][label] for label in labels) / SHARES[p])
        counts[part].update(labels)
        parts[part] += group
