"""The choice of classes, with `_unknown_` and `_silence_` as Speech Commands has them."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from host.data.catalogue import NOISE_FOLDER, Entry
from host.data.splitting import Split
from host.records.errors import InputError

UNKNOWN, SILENCE = "_unknown_", "_silence_"
MAX_CLASSES = 1000
UNKNOWN_PER_KEYWORD = {"train": 3, "validation": 1, "test": 1}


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


def keyword_average(entries: Sequence[Entry], labels: Sequence[str]) -> int:
    keywords = set(labels) - {UNKNOWN, SILENCE}
    return round(sum(entry.target in keywords for entry in entries) / max(1, len(keywords)))


def without_surplus_unknowns(split: Split, labels: Sequence[str]) -> Split:
    parts = {}
    for part, entries in split.entries.items():
        unknowns = _by_turns([entry for entry in entries if entry.target == UNKNOWN])
        surplus = set(unknowns[keyword_average(entries, labels) * UNKNOWN_PER_KEYWORD[part] :])
        parts[part] = [entry for entry in entries if entry not in surplus]
    return replace(split, entries=parts)


def _by_turns(shuffled: Sequence[Entry]) -> list[Entry]:
    """One of each person, then a second of each, and so on."""
    taken: Counter[str | None] = Counter()
    turns = {}
    for entry in shuffled:
        turns[entry] = taken[entry.group] if entry.group else 0
        taken[entry.group] += 1
    return sorted(shuffled, key=turns.__getitem__)
