"""Decoded recordings of any length, with the events in them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from host.data.dataset import Dataset
from host.kinds import KINDS
from host.kinds.medium import Medium
from host.records.errors import InputError

SAMPLES_NAME, INDEX_NAME = "streams.samples", "streams.json"
LEAST_EVENT_S = 0.5
LATE_S = 0.5  # after an event's end, a report still counts; in proportion for events of over a second

Span = tuple[int, int]  # its first sample and the one after its last, among all samples


@dataclass(frozen=True, kw_only=True)
class Event:
    label: int
    span: Span
    take: Span  # what surrounds it, and holds no other event
    counts: Span  # a report within this, or a little later, finds it


@dataclass(frozen=True, kw_only=True)
class Recording:
    name: str
    part: str
    span: Span
    person: str | None = None
    starts_at_s: float = 0.0  # in its file
    is_noise: bool = False
    events: list[Event] = field(default_factory=list)


_index_format = TypeAdapter(list[Recording])


def write_index(folder: Path, recordings: list[Recording]) -> None:
    (folder / INDEX_NAME).write_bytes(_index_format.dump_json(recordings))


def medium_of(kind: str) -> type[Medium]:
    medium = KINDS[kind].medium
    if medium is None:
        raise InputError(f"a detector listens to sound or to sensor recordings, and this is {kind} data")
    return medium


def late_s(event_s: float) -> float:
    return LATE_S * max(1.0, event_s)


class Streams:
    def __init__(self, dataset: Dataset) -> None:
        assert dataset.form.sample_rate
        self.dataset = dataset
        self.medium = medium_of(dataset.form.kind)(dataset.form.sample_rate)
        self.recordings = _index_format.validate_json((dataset.folder / INDEX_NAME).read_bytes())

    @cached_property
    def samples(self) -> np.ndarray:
        form = self.dataset.form
        return np.asarray(np.memmap(self.dataset.folder / SAMPLES_NAME, form.dtype, "r")).reshape(-1, *form.shape[1:])

    def read(self, span: Span) -> np.ndarray:
        return self.samples[span[0] : span[1]]

    def seconds(self, spans: Iterable[Span]) -> float:
        return sum(end - start for start, end in spans) / self.medium.rate_hz

    def events(self, part: str) -> list[Event]:
        return [event for recording in self.recordings if recording.part == part for event in recording.events]

    def event_s(self, share: float) -> float:
        """What that share of the training part's events do not outlast."""
        lengths_s = [self.seconds([event.span]) for event in self.events("train")]
        return max(LEAST_EVENT_S, float(np.quantile(lengths_s, share)))

    def others(self, part: str, *, is_noise: bool | None = None) -> list[Span]:
        """All that must not trigger."""
        spans = []
        for recording in self.recordings:
            if recording.part == part and is_noise in (None, recording.is_noise):
                spans += self.between_events(recording)
        return spans

    def between_events(self, recording: Recording) -> list[Span]:
        spans = []
        start, end = recording.span
        for event in recording.events:
            spans.append((start, min(event.counts[0], event.span[0])))
            start = max(start, event.counts[1], event.span[1] + self.medium.samples(LATE_S))
        spans.append((start, end))
        return [span for span in spans if span[1] > span[0]]
