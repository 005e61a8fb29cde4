"""Decides which recordings train, validate and test."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from host.data.catalogue import Catalogue, Entry
from host.data.dataset import PARTS

SHARES = {"train": 0.7, "validation": 0.15, "test": 0.15}


@dataclass(frozen=True, kw_only=True)
class Split:
    entries: dict[str, list[Entry]]
    notes: list[str]


def split_catalogue(found: Catalogue) -> Split:
    unique, copy_notes = (_shuffled(found.entries), []) if found.keeps_copies else _without_copies(found.entries)
    parts = {part: [entry for entry in unique if entry.part == part] for part in PARTS}
    open_parts = [part for part in PARTS if part not in found.given_parts]
    free = [entry for entry in unique if entry.part is None]
    has_enough_groups = len({entry.group or entry.digest for entry in free}) >= len(open_parts)
    _deal(free, parts, open_parts, by_group=has_enough_groups)

    notes = []
    if found.given_parts:
        notes.append(f"the {' and '.join(sorted(found.given_parts, reverse=True))} split is the data's own")
    if len(open_parts) > 1:
        groups = [len({entry.group for entry in parts[part]} - {None}) for part in open_parts]
        unit = f"speaker or subject ({' + '.join(map(str, groups))})"
        if not (has_enough_groups and any(groups)):
            unit = f"recording, as {'too few' if any(groups) else 'no'} speakers or subjects were recognised"
        notes.append(f"{', '.join(open_parts)} were split by {unit}")
    trained = {entry.group for entry in parts["train"]} - {None}
    if shared := trained & {entry.group for part in found.given_parts for entry in parts[part]}:
        notes.append(f"{len(shared)} speakers or subjects are also in the training part, which flatters the scores")
    return Split(entries=parts, notes=notes + copy_notes)


def _shuffled(entries: list[Entry]) -> list[Entry]:
    """In the order of their digests, which depends on neither file names nor a seed."""
    return sorted(entries, key=lambda entry: (entry.part is None, entry.part or "", entry.digest))


def _without_copies(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    first_of: dict[bytes, Entry] = {}
    disputed: dict[bytes, str] = {}
    ordered = _shuffled(entries)
    for entry in ordered:
        first = first_of.setdefault(entry.digest, entry)
        if first.stratum != entry.stratum:
            disputed[entry.digest] = f"{first.name} and {entry.name}"
    undisputed = [entry for entry in ordered if entry.digest not in disputed]
    unique = {(entry.digest, entry.target): entry for entry in reversed(undisputed)}  # the first of each wins
    kept = [entry for entry in undisputed if unique[entry.digest, entry.target] is entry]
    notes = []
    if copies := len(undisputed) - len(kept):
        notes.append(f"{copies} recordings are copies of others, and count once")
    if disputed:
        example = min(disputed.values())
        notes.append(f"{len(disputed)} recordings are in several classes, and are left out, such as {example}")
    return kept, notes


def _deal(entries: list[Entry], parts: dict[str, list[Entry]], open_parts: list[str], *, by_group: bool) -> None:
    """Gives each speaker to the part that is furthest below its share of that speaker's strata."""
    groups: dict[str | bytes, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[(entry.kin if by_group else entry.original) or entry.digest].append(entry)
    counts: dict[str, Counter[str]] = {part: Counter() for part in open_parts}
    for group in groups.values():
        strata = [entry.stratum for entry in group]
        part = min(open_parts, key=lambda name: sum(counts[name][stratum] for stratum in strata) / SHARES[name])
        counts[part].update(strata)
        parts[part] += group
