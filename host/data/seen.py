"""What a model has learnt from, in under 2 kB, so that none of it later passes for a test.

It is two lists of the lowest hashes: of places on the split's line, and of contents. The first says exactly who near
the test's end of the line was used. The second is all of small data. Of larger data it is a sample, which shows
if that has been renamed or dealt anew.
"""

import hashlib
import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace

from codegen.metadata import Seen
from host.data.catalogue import Catalogue, Entry
from host.data.splitting import LINE_LENGTH, Split, split_catalogue
from host.records.errors import InputError

KEPT_PLACES, KEPT_CONTENTS = 48, 256
HASH_BYTES = 4


def seen_in(split: Split, also: Iterable[Entry] = ()) -> Seen:
    """The training and validation parts."""
    entries = [*split.entries["train"], *split.entries["validation"], *also]
    return Seen(
        places=_lowest(map(split.place, entries), KEPT_PLACES),
        contents=_lowest(map(_content, entries), KEPT_CONTENTS),
        all_digest=_digest([entry for part in split.entries.values() for entry in part]),
        test_digest=_digest(split.entries["test"]),
        has_no_test=not split.entries["test"],
    )


def joined(seen: Seen, earlier: Seen) -> Seen:
    """For a model that starts from the weights of another."""
    places = _lowest(_hashes(seen.places + earlier.places), KEPT_PLACES)
    contents = _lowest(_hashes(seen.contents + earlier.contents), KEPT_CONTENTS)
    return seen.model_copy(update={"places": places, "contents": contents})


def has_learnt_from(seen: Seen, found: Catalogue) -> bool:
    """Whether it knows any of this data."""
    return not _hashes(seen.contents).isdisjoint(map(_content, found.entries))


def unseen_tests(seen: Seen, found: Catalogue) -> tuple[list[Entry], int]:
    """The entries of the test part that the model cannot have learnt from, and the number of the others."""
    split = split_catalogue(replace(found, keeps_copies=True))
    tests, is_given = split.entries["test"], "test" in found.given_parts
    places, contents = _hashes(seen.places), _hashes(seen.contents)
    last_known_place = max(places) if len(places) == KEPT_PLACES else LINE_LENGTH
    is_whole = len(contents) < KEPT_CONTENTS
    if _digest(tests) == seen.test_digest and contents.isdisjoint(map(_content, tests)):
        return tests, 0
    elsewhere = set()
    if has_learnt_from(seen, found):
        elsewhere = {entry.digest for part in ("train", "validation") for entry in split.entries[part]}

    def may_be_seen(entry: Entry) -> bool:
        if is_whole:
            return _content(entry) in contents
        if entry.digest in elsewhere:
            return True
        if is_given:
            return False
        place = split.place(entry)
        return place in places or place > last_known_place

    def kin(entry: Entry) -> str | bytes:
        return entry.digest if is_given else split.kin(entry)

    doubtful = {kin(entry) for entry in tests if may_be_seen(entry)}
    unseen = [entry for entry in tests if kin(entry) not in doubtful]
    is_dealt_anew = is_given and not is_whole and _digest(found.entries) == seen.all_digest
    if is_dealt_anew or not contents.isdisjoint(map(_content, unseen)):
        raise InputError(
            "the model was trained on some of this test part: since its search, recordings have been moved, "
            "or their people renamed. Score the data as it was then, or new recordings with --part all"
        )
    return unseen, len(tests) - len(unseen)


def _content(entry: Entry) -> int:
    return int.from_bytes(entry.digest[4:8])


def _lowest(hashes: Iterable[int], count: int) -> bytes:
    return b"".join(each.to_bytes(HASH_BYTES) for each in heapq.nsmallest(count, set(hashes)))


def _hashes(packed: bytes) -> set[int]:
    return {int.from_bytes(packed[start : start + HASH_BYTES]) for start in range(0, len(packed), HASH_BYTES)}


def _digest(entries: Sequence[Entry]) -> str:
    return hashlib.sha256(b"".join(sorted({entry.digest for entry in entries}))).hexdigest()[:12]
