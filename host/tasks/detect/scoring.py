"""A finished detector on recordings as they are: its events, misses, false alarms and delay."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import median

import numpy as np

from codegen.graph import Graph
from codegen.listening import NO_EVENT, decide, require_detector
from codegen.native import NativeModel
from host.data.dataset import Dataset
from host.records.errors import InputError
from host.records.score import Score
from host.tasks.detect.scenes import drawing_from
from host.tasks.detect.streams import Event, Recording, Streams
from host.tasks.intervals import effective_count, poisson_interval, wilson_interval

BLOCK_SAMPLES = 1 << 22
CURVE_STEP = 4  # codes
MAX_LISTED = 200
NOISY_TAKES = 200  # events are repeated in other noise until there are about so many


@dataclass(frozen=True, kw_only=True)
class Report:
    label: int
    time_s: float  # when the call that reports it has its samples


class Listener:
    """What `model_listen` reports in a recording. It starts afresh, and listens on for a moment after the end."""

    def __init__(self, graph: Graph) -> None:
        self.rule = require_detector(graph)
        assert graph.metadata.sample_rate
        self._model = NativeModel(graph)
        self._call_shape = graph.inputs[0].shape[1:]
        self._call_s = self._call_shape[0] / graph.metadata.sample_rate
        self._tail = math.ceil(self.rule.late_s * graph.metadata.sample_rate)

    def scores(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        """Call, step and label."""
        size = self._call_shape[0]
        scores: list[np.ndarray] = []
        held: list[np.ndarray] = []

        def listen(block: np.ndarray) -> None:
            if block.shape[1:] != self._call_shape[1:]:
                raise InputError(f"the model takes {self._call_shape[-1]} columns, and the data has {block.shape[-1]}")
            samples = np.concatenate([*held, block])
            whole = len(samples) // size * size
            held[:] = [samples[whole:]]
            calls = samples[:whole].reshape(-1, *self._call_shape)
            scores.append(self._model.stream([calls], restart=not scores)[0][:, 0])

        last = None
        for block in blocks:
            listen(block)
            last = block[-1:] if len(block) else last
        assert last is not None
        listen(np.repeat(last, self._tail + size, axis=0))
        return np.concatenate(scores)

    def reports(self, scores: np.ndarray, threshold: int | None = None) -> list[Report]:
        events = decide(scores, self.rule.threshold if threshold is None else threshold, self.rule.lock_out_steps)
        calls = np.flatnonzero(events != NO_EVENT).tolist()
        return [Report(label=int(events[call]), time_s=(call + 1) * self._call_s) for call in calls]


@dataclass(frozen=True, kw_only=True)
class Place:
    file: str
    time_s: float
    label: str


@dataclass(kw_only=True)
class _Tally:
    delays_s: list[float] = field(default_factory=list)  # of the events that were found
    is_missed: list[bool] = field(default_factory=list)  # of each event
    misses: list[Place] = field(default_factory=list)
    false_alarms: list[Place] = field(default_factory=list)


class _Judge:
    def __init__(self, listener: Listener, streams: Streams) -> None:
        self._listener = listener
        self._streams = streams
        self._labels = streams.dataset.labels

    def scores(self, samples: np.ndarray) -> np.ndarray:
        return self._listener.scores(np.split(samples, range(BLOCK_SAMPLES, len(samples), BLOCK_SAMPLES)))

    def tally(self, heard: Iterable[tuple[Recording, np.ndarray]], threshold: int) -> _Tally:
        """A report that finds no event is a false alarm, also if it is a second one or has the wrong label."""
        tally = _Tally()
        for recording, scores in heard:
            reports = self._listener.reports(scores, threshold) if scores.max() >= threshold else []
            times_s = np.array([report.time_s for report in reports])
            unused = set(range(len(reports)))
            for event in recording.events:
                first_s, last_s = (self._time_s(recording, sample) for sample in event.counts)
                end_s = self._time_s(recording, event.span[1])
                in_time = range(*np.searchsorted(times_s, (first_s, last_s + self._listener.rule.late_s), "right"))
                found = next((i for i in in_time if i in unused and reports[i].label == event.label), None)
                tally.is_missed.append(found is None)
                if found is None:
                    tally.misses.append(self._place(recording, end_s, event.label))
                else:
                    unused.remove(found)
                    tally.delays_s.append(reports[found].time_s - end_s)
            for index in sorted(unused):
                tally.false_alarms.append(self._place(recording, reports[index].time_s, reports[index].label))
        return tally

    def missed_in_noise(self, recordings: Sequence[Recording]) -> float | None:
        streams, random = self._streams, np.random.default_rng(0)
        noise = drawing_from(streams, [recording.span for recording in recordings if recording.is_noise], random)
        events: list[Event] = [event for recording in recordings for event in recording.events]
        found = []
        for event in events * max(1, NOISY_TAKES // max(1, len(events))):
            noisy = streams.medium.in_noise(streams.read(event.take), noise, random)
            if noisy is None:
                return None
            found.append(any(report.label == event.label for report in self._listener.reports(self.scores(noisy))))
        return 1 - sum(found) / len(found) if found else None

    def _time_s(self, recording: Recording, sample: int) -> float:
        return (sample - recording.span[0]) / self._streams.medium.rate_hz

    def _place(self, recording: Recording, time_s: float, label: int) -> Place:
        return Place(file=recording.name, time_s=round(recording.starts_at_s + time_s, 2), label=self._labels[label])


def _missed_interval(recordings: Sequence[Recording], tally: _Tally) -> tuple[float, float]:
    """Events do not overlap, so each may count, unless people or recordings differ."""
    people = [recording.person or recording.name for recording in recordings for _ in recording.events]
    is_missed = np.array(tally.is_missed)
    count = effective_count(is_missed, [str(event) for event in range(len(people))], people)
    return wilson_interval(float(is_missed.mean()), count)


def score_detector(graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Score:
    listener, streams = Listener(graph), Streams(dataset)
    judge = _Judge(listener, streams)
    recordings = [recording for recording in streams.recordings if recording.part in parts]
    heard = [(recording, judge.scores(streams.read(recording.span))) for recording in recordings]
    events = sum(len(recording.events) for recording in recordings)
    hours = streams.seconds(recording.span for recording in recordings) / 3600
    threshold = listener.rule.threshold
    tally = judge.tally(heard, threshold)
    curve = []
    for other in range(threshold - 8 * CURVE_STEP, threshold + 9 * CURVE_STEP, CURVE_STEP):
        there = judge.tally(heard, other)
        missed = len(there.misses) / events if events else None
        curve.append(
            {"threshold": other, "missed_share": missed, "false_alarms_per_hour": len(there.false_alarms) / hours}
        )
    missed_share = len(tally.misses) / events if events else None
    interval = _missed_interval(recordings, tally) if events else None
    figures = {
        "labels": dataset.labels,
        "events": events,
        "missed_share": missed_share,
        "confidence_interval": interval and list(interval),
        "missed_share_in_noise": judge.missed_in_noise(recordings),
        "hours": hours,
        "false_alarms": len(tally.false_alarms),
        "false_alarms_per_hour": len(tally.false_alarms) / hours,
        "false_alarm_interval": [count / hours for count in poisson_interval(len(tally.false_alarms))],
        "wanted_false_alarms_per_hour": listener.rule.false_alarms_per_hour,
        "delay_ms": 1000 * median(tally.delays_s) if tally.delays_s else None,
        "threshold": threshold,
        "curve": curve,
        "missed_events": [asdict(place) for place in tally.misses[:MAX_LISTED]],
        "false_alarm_places": [asdict(place) for place in tally.false_alarms[:MAX_LISTED]],
        "what_to_add": streams.medium.what_to_add,
    }
    return Score(quality=1 - (missed_share or 0), least_quality=1 - (interval[1] if interval else 1), figures=figures)
