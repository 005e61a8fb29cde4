"""Splits a detector's recordings, decodes them whole, and finds their events."""

import hashlib
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from host.data.catalogue import NOISE_FOLDER, Catalogue, Entry, file_digest
from host.data.dataset import PARTS, Dataset
from host.data.decoding import read_each
from host.data.seen import seen_in
from host.data.splitting import SHARES, split_catalogue
from host.kinds.medium import Medium
from host.records.errors import InputError, unreadable_files
from host.tasks.detect.labels import Mark, label_file, read_marks
from host.tasks.detect.streams import SAMPLES_NAME, Event, Recording, Span, medium_of, write_index

FEW_RECORDINGS = 7  # in a folder; whole recordings could then not fill each part's share
LONG_S = 30.0
CONTEXT_S = 1.0  # around a labelled event
MAX_SCALING_SAMPLES = 200_000


def with_noise_and_labels(found: Catalogue) -> Catalogue:
    """Noise must not trigger either, and a recording with other labels is another recording."""
    noise = [
        Entry(name=str(path), target=NOISE_FOLDER, part=None, group=None, digest=file_digest(path))
        for path in found.noise
    ]
    entries = []
    for entry in [*found.entries, *noise]:
        if labels := label_file(Path(entry.name)):
            entry = replace(entry, digest=hashlib.sha256(entry.digest + file_digest(labels)).digest())
        entries.append(entry)
    return replace(found, entries=entries, noise=[])


def decode_streams(dataset: Dataset, found: Catalogue, parts: Sequence[str]) -> Dataset:
    """Fills an empty dataset. Its counts are of events."""
    assert dataset.form.sample_rate
    medium = medium_of(dataset.form.kind)(dataset.form.sample_rate)
    split = split_catalogue(found)
    part_of = {entry: part for part, entries in split.entries.items() for entry in entries}
    open_parts = [part for part in PARTS if part not in found.given_parts]
    in_folder = Counter(entry.target for entry in part_of if entry.part is None)
    divisible = {entry for entry in part_of if entry.part is None and in_folder[entry.target] < FEW_RECORDINGS}
    if found.is_for_scoring:
        divisible.clear()
    wanted = [entry for entry, part in part_of.items() if part in parts or entry in divisible]
    finder = _EventFinder(found, medium)

    def decode(entry: Entry) -> tuple[Path, Recording]:
        with tempfile.NamedTemporaryFile(dir=dataset.folder, delete=False) as file:
            for block in found.reader.blocks(entry.name, medium.rate_hz):
                file.write(block.tobytes())
        samples = np.memmap(file.name, dataset.form.dtype, "r").reshape(-1, *dataset.form.shape[1:])
        recording = Recording(
            name=found.short_name(entry),
            part=part_of[entry],
            span=(0, len(samples)),
            person=entry.kin,
            is_noise=entry.target == NOISE_FOLDER,
            events=finder.events(entry, samples),
        )
        return Path(file.name), recording

    failures: list[str] = []
    recordings: list[Recording] = []
    divided: list[Entry] = []
    offset = 0
    with (dataset.folder / SAMPLES_NAME).open("wb") as joined:
        for entry, (path, recording) in read_each(wanted, decode, failures, in_threads=found.reader.is_slow):
            with path.open("rb") as file:
                shutil.copyfileobj(file, joined)
            path.unlink()
            length = recording.span[1]
            recording = _moved(recording, offset)
            offset += length
            is_take = len(recording.events) == 1 and recording.events[0].take == recording.span
            if entry in divisible and length > medium.samples(LONG_S) and not is_take and len(open_parts) > 1:
                recordings += _divided(recording, open_parts, medium)
                divided.append(entry)
            else:
                recordings.append(recording)
    if failures:
        raise unreadable_files(failures)
    recordings = [recording for recording in recordings if recording.part in parts]
    write_index(dataset.folder, recordings)
    notes = [] if found.is_for_scoring else list(split.notes)
    notes += [*found.notes, *found.reader.notes, *finder.notes]
    if divided:
        notes.append(f"{len(divided)} long recordings have few others in their folder, so each part has a stretch")
    counts = {part: sum(len(each.events) for each in recordings if each.part == part) for part in parts}
    _write_training_sample(dataset, recordings)
    return replace(dataset, counts=counts, notes=notes, seen=seen_in(split, also=divided))


def _write_training_sample(dataset: Dataset, recordings: list[Recording]) -> None:
    """The kind takes its scaling from the training examples. Here each is one sample."""
    spans = [recording.span for recording in recordings if recording.part == "train"]
    stride = 1 + sum(end - start for start, end in spans) // MAX_SCALING_SAMPLES
    with dataset.examples_file("train").open("wb") as file:
        if spans:
            samples = np.memmap(dataset.folder / SAMPLES_NAME, dataset.form.dtype, "r").reshape(-1, *dataset.form.shape)
            file.writelines(samples[start:end:stride].tobytes() for start, end in spans)


def _key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


class _EventFinder:
    def __init__(self, found: Catalogue, medium: Medium) -> None:
        self._labels = found.labels
        self._indices = {_key(label): index for index, label in enumerate(found.labels)}
        self._medium = medium
        self._other_texts: set[str] = set()
        self._other_files: list[Path] = []

    @property
    def notes(self) -> list[str]:
        notes = []
        if texts := sorted(self._other_texts):
            notes.append(f"these labels mark no event, so they must not trigger: {', '.join(map(repr, texts[:10]))}")
        if self._other_files:
            notes.append(f"{len(self._other_files)} text files hold no labels, such as {min(self._other_files)}")
        return notes

    def events(self, entry: Entry, samples: np.ndarray) -> list[Event]:
        own = self._labels.index(entry.stratum) if entry.stratum in self._labels else None
        path = label_file(Path(entry.name))
        if path and (marks := read_marks(path)):
            return self._marked(marks, own, samples)
        if path:
            self._other_files.append(path)
        if own is None:
            return []
        if len(samples) > self._medium.samples(self._medium.max_take_s):
            raise InputError(
                f"{entry.name}: it lasts over {self._medium.max_take_s:g} s, so it may hold several events; "
                "mark them in an Audacity label file of the same name, or cut it into takes"
            )
        whole = 0, len(samples)
        return [Event(label=own, span=self._medium.locate(samples.astype(np.float32)), take=whole, counts=whole)]

    def _marked(self, marks: list[Mark], own: int | None, samples: np.ndarray) -> list[Event]:
        """In an event's folder, a label needs no text."""
        medium, context = self._medium, self._medium.samples(CONTEXT_S)
        found: list[tuple[Span, Span, int]] = []
        for mark in marks:
            label = self._indices.get(_key(mark.text)) if mark.text else own
            if label is None:
                self._other_texts.add(mark.text)
                continue
            start, end = medium.samples(mark.start_s), min(medium.samples(mark.end_s), len(samples))
            if start >= len(samples):
                duration_s = len(samples) / medium.rate_hz
                raise InputError(f"{mark.place}: the label starts after the recording's end at {duration_s:.1f} s")
            if start == end:  # a point, somewhere near the event
                start, end = max(0, start - context), min(len(samples), end + context)
            span = start, end
            if end - start <= medium.samples(medium.max_take_s):
                first, last = medium.locate(samples[start:end].astype(np.float32))
                if end - start > context * 1.5 or mark.start_s == mark.end_s:  # a tight label is right as it is
                    span = start + first, start + last
            found.append((span, (start, end), label))
        found = sorted(set(found))
        events = []
        for index, (span, counts, label) in enumerate(found):
            earliest = found[index - 1][0][1] if index else 0
            latest = found[index + 1][0][0] if index + 1 < len(found) else len(samples)
            take = min(span[0], max(earliest, span[0] - context)), max(span[1], min(latest, span[1] + context))
            events.append(Event(label=label, span=span, take=take, counts=counts))
        return events


def _moved(recording: Recording, offset: int) -> Recording:
    def later(span: Span) -> Span:
        return span[0] + offset, span[1] + offset

    events = [
        replace(event, span=later(event.span), take=later(event.take), counts=later(event.counts))
        for event in recording.events
    ]
    return replace(recording, span=later(recording.span), events=events)


def _divided(recording: Recording, parts: Sequence[str], medium: Medium) -> list[Recording]:
    """One stretch for each part. No cut goes through an event."""
    first, last = recording.span
    shares = np.cumsum([SHARES[part] for part in parts])
    pieces, start = [], first
    for part, share in zip(parts, shares / shares[-1], strict=True):
        end = max(start, first + round(share * (last - first)))
        for event in recording.events:
            if min(event.take[0], event.counts[0]) < end < max(event.take[1], event.counts[1]):
                end = max(event.take[1], event.counts[1])
        events = [
            replace(event, take=(max(start, event.take[0]), event.take[1]))
            for event in recording.events
            if start <= event.span[0] < end
        ]
        if end > start:
            starts_at_s = (start - first) / medium.rate_hz
            pieces.append(replace(recording, part=part, span=(start, end), events=events, starts_at_s=starts_at_s))
        start = end
    return pieces
