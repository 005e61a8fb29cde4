"""Decides which recordings train, validate and test.

Each person or recording has a fixed place on a line, by a hash. One end of the line is for testing, and the other for
validation. So a part stays the same when other files come or go.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from host.data.catalogue import Catalogue, Entry
from host.data.dataset import PARTS
from host.records.wording import counted

SHARES = {"train": 0.7, "validation": 0.15, "test": 0.15}
SHARE_TOLERANCE = 1.5  # by this factor chance may leave a class short of its share, or over it
LINE_LENGTH = 1 << 32
FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class Split:
    entries: dict[str, list[Entry]]
    notes: list[str]
    by_person: bool

    def place(self, entry: Entry) -> int:
        if self.by_person and entry.group:
            return int.from_bytes(hashlib.sha256(entry.group.encode(errors="replace")).digest()[:4])
        return int.from_bytes(entry.digest[8:12])  # its first bytes shuffle the entries

    def kin(self, entry: Entry) -> str | bytes:
        """Entries with the same one stay in one part."""
        return (entry.kin if self.by_person else entry.original) or entry.digest


@dataclass(frozen=True, kw_only=True, eq=False, slots=True)
class _Unit:
    entries: list[Entry]
    strata: Counter[str]
    place: int


def split_catalogue(found: Catalogue) -> Split:
    unique, copy_notes = (_shuffled(found.entries), []) if found.keeps_copies else _without_copies(found.entries)
    open_parts = [part for part in PARTS if part not in found.given_parts]
    free = [entry for entry in unique if entry.part is None]
    by_person = len({entry.group or entry.digest for entry in free}) >= len(open_parts)
    parts = {part: [entry for entry in unique if entry.part == part] for part in PARTS}
    split = Split(entries=parts, notes=[], by_person=by_person)

    units, totals = _units(free, split), Counter(entry.stratum for entry in free)
    for part in reversed(open_parts):
        held = set(units) if part == open_parts[0] else _held_out(units, totals, part)
        parts[part] += _shuffled([entry for unit in units if unit in held for entry in unit.entries])
        units = [unit for unit in units if unit not in held]

    split.notes.extend([*_notes(split, found, open_parts), *copy_notes])
    return split


def folds_of(split: Split) -> list[Split]:
    """For cross-validation: each entry validates in one fold, and trains in the others."""
    entries = _shuffled([entry for part in PARTS for entry in split.entries[part]])
    units = _units(entries, split)
    held: list[list[Entry]] = [[] for _ in range(min(FOLDS, len(units)))]
    counts: list[Counter[str]] = [Counter() for _ in held]
    for unit in units:
        loads = [(sum(count[stratum] for stratum in unit.strata), count.total()) for count in counts]
        emptiest = loads.index(min(loads))
        held[emptiest] += unit.entries
        counts[emptiest] += unit.strata
    note = f"so few examples leave no test part; {len(held)} folds of cross-validation give the test figures"
    notes = [note, *(each for each in split.notes if " were split by " not in each)]
    folds = []
    for validation in held:
        parts = {"train": [entry for entry in entries if entry not in validation], "validation": validation, "test": []}
        folds.append(Split(entries=parts, notes=notes, by_person=split.by_person))
    return sorted(folds, key=lambda fold: -len({entry.stratum for entry in fold.entries["validation"]}))


def _units(entries: Sequence[Entry], split: Split) -> list[_Unit]:
    """What must stay together, along the line."""
    by_kin = defaultdict(list)
    for entry in entries:
        by_kin[split.kin(entry)].append(entry)
    units = [
        _Unit(entries=members, strata=Counter(entry.stratum for entry in members), place=split.place(members[0]))
        for members in by_kin.values()
    ]
    return sorted(units, key=lambda unit: unit.place)


def _held_out(units: list[_Unit], totals: Counter[str], part: str) -> set[_Unit]:
    """Those at the part's end of the line. Its border moves only for a stratum that would get too few or too many."""
    share = SHARES[part]
    nearest_first = units if part == "test" else units[::-1]
    held: set[_Unit] = set()
    counts: Counter[str] = Counter()
    for unit in nearest_first:
        distance = unit.place if part == "test" else LINE_LENGTH - unit.place
        is_wanted = distance < share * LINE_LENGTH or any(
            counts[stratum] < totals[stratum] * share / SHARE_TOLERANCE for stratum in unit.strata
        )
        has_room = all(
            counts[stratum] + count <= math.ceil(totals[stratum] * share * SHARE_TOLERANCE) < totals[stratum]
            for stratum, count in unit.strata.items()
        )
        if is_wanted and has_room:
            held.add(unit)
            counts.update(unit.strata)

    # With few people, each may be more than a share.
    for stratum in sorted(totals):
        if counts[stratum]:
            continue
        holders = [unit for unit in nearest_first if stratum in unit.strata and unit not in held]
        if len(holders) > 1:
            unit = min(holders, key=lambda each: any(2 * n > totals[name] for name, n in each.strata.items()))
            held.add(unit)
            counts.update(unit.strata)
    return held


def _notes(split: Split, found: Catalogue, open_parts: list[str]) -> list[str]:
    parts, notes = split.entries, []
    if found.given_parts:
        notes.append(f"the {' and '.join(sorted(found.given_parts, reverse=True))} split is the data's own")
    if len(open_parts) > 1:
        groups = [len({entry.group for entry in parts[part]} - {None}) for part in open_parts]
        unit = f"speaker or subject ({' + '.join(map(str, groups))})"
        if not (split.by_person and any(groups)):
            unit = f"recording, as {'too few' if any(groups) else 'no'} speakers or subjects were recognised"
        notes.append(f"{', '.join(open_parts)} were split by {unit}")
    trained = {entry.group for entry in parts["train"]} - {None}
    if shared := trained & {entry.group for part in found.given_parts for entry in parts[part]}:
        notes.append(f"{len(shared)} speakers or subjects are also in the training part, which flatters the scores")
    return notes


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
        notes.append(
            counted(
                copies,
                "recording is a copy of another, and counts once",
                "recordings are copies of others, and count once",
            )
        )
    if disputed:
        example = min(disputed.values())
        finding = counted(
            len(disputed),
            "recording is in several classes, and is left out:",
            "recordings are in several classes, and are left out, such as",
        )
        notes.append(f"{finding} {example}")
    return kept, notes
