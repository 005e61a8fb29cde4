"""A candidate on the validation part, as continuous streams in noise. This is where its threshold is chosen."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from codegen.tflite_writer import serialise_graph
from host.records.job import TrainingJob
from host.tasks.detect.footage import Footage
from host.tasks.detect.model import MAX_LOGIT
from host.tasks.detect.threshold import choose_threshold, peaks_of
from host.tasks.features import cached_codes

SCENES_PER_COPY = 400
MAX_COPY_S = 3 * 3600
PIECES_AT_ONCE = 200

Logits = Callable[[np.ndarray], np.ndarray]  # from a stream of frames to a row for each step


@dataclass(frozen=True, kw_only=True)
class Verdict:
    threshold: float  # a logit
    missed_share: float
    varied_quality: float  # also counts how narrowly events were found or missed
    hours: float  # of recordings without events, each counted once


class Validation:
    """The first copy of the other sound is as recorded. Each copy is the same for every candidate."""

    def __init__(self, footage: Footage, job: TrainingJob, stride: int, lock_out_steps: int) -> None:
        self._footage = footage
        self._copies = range(1 + max(1, job.copies))
        self._caches = job.recipe.cache_features
        self._stride = stride
        self._lock_out_steps = lock_out_steps

    def judge(self, logits_of: Logits, step: float = 0.01) -> Verdict:
        """The threshold is a multiple of `step`."""
        footage = self._footage
        peaks, seconds = [], []
        for copy in self._copies:
            frames = self._cached(f"rest {copy}", self._rest(copy))
            scores = logits_of(frames).max(axis=1)
            peaks.append(scores[peaks_of(scores, self._lock_out_steps)])
            seconds.append(len(frames) * footage.frame_s)
        events = np.concatenate([self._event_scores(copy, logits_of) for copy in self._copies])
        wanted = choose_threshold(
            peaks=np.concatenate(peaks),
            hours=sum(seconds) / 3600,
            copies=len(self._copies),
            events=events,
            false_alarms_per_hour=footage.streams.dataset.false_alarms_per_hour,
        )
        threshold = step * math.ceil(max(wanted, step - MAX_LOGIT) / step - 1e-3)
        margins = events - threshold + step / 2
        return Verdict(
            threshold=threshold,
            missed_share=float(np.mean(margins < 0)),
            varied_quality=float(np.mean(0.5 + 0.5 * np.tanh(margins))),
            hours=seconds[0] / 3600,
        )

    def _event_scores(self, copy: int, logits_of: Logits) -> np.ndarray:
        """Each event's highest score in time, where no other label has a higher one."""
        footage = self._footage
        length = footage.before + footage.after
        rows = self._cached(f"events {copy}", self._events(copy), 2 + length * footage.features)
        labels = rows[:, :2].copy().view(np.int16)[:, 0]
        logits = logits_of(rows[:, 2:].reshape(-1, footage.features))
        ends = np.arange(len(rows)) * length + footage.before
        offsets = np.arange(-footage.frames(footage.event_s / 2), footage.frames(footage.late_s))
        in_time = logits[np.minimum((ends[:, None] + offsets) // self._stride, len(logits) - 1)].max(axis=1)
        return np.where(in_time.argmax(axis=1) == labels, in_time.max(axis=1), -MAX_LOGIT)

    def _events(self, copy: int) -> Iterator[np.ndarray]:
        """Each row is a label in two bytes, and then a scene."""
        scenes = self._footage.scenes("validation", np.random.default_rng([1, copy]))
        sounds, labels, _ = zip(*(scenes.event() for _ in range(SCENES_PER_COPY)), strict=True)
        frames = self._footage.of_scenes(sounds).reshape(SCENES_PER_COPY, -1)
        yield np.hstack([np.array(labels, np.int16)[:, None].view(np.int8), frames])

    def _rest(self, copy: int) -> Iterator[np.ndarray]:
        streams, random = self._footage.streams, np.random.default_rng([0, copy])
        scenes = self._footage.scenes("validation", random)
        stride = math.ceil(streams.seconds(scenes.pieces) / MAX_COPY_S)
        pieces = scenes.pieces[copy % stride :: stride]
        for start in range(0, len(pieces), PIECES_AT_ONCE):
            chunk = pieces[start : start + PIECES_AT_ONCE]
            yield self._footage.of_stream(scenes.varied(span) if copy else streams.read(span) for span in chunk)

    def _cached(self, name: str, batches: Iterator[np.ndarray], width: int | None = None) -> np.ndarray:
        footage = self._footage
        if not self._caches:
            return np.concatenate(list(batches))
        key = name.encode() + serialise_graph(footage.front_end.graph)
        return cached_codes(footage.streams.dataset.folder, key, batches).reshape(-1, width or footage.features)
