"""Scenes and other recordings as a candidate's front end sees them."""

import copy
import math
from collections.abc import Iterable

import numpy as np

from codegen.native import NativeModel
from host.data.dataset import Dataset
from host.records.genome import Genome
from host.tasks.detect.model import stream_front_end
from host.tasks.detect.scenes import Scenes
from host.tasks.detect.streams import Streams, late_s

FRAMES_AT_ONCE = 16
LONG_EVENT_SHARE = 0.9
BEFORE, AFTER = 2.1, 0.85  # around the end of an event, in lengths of a long one


class Footage:
    """Frames have the axes time and feature."""

    def __init__(self, genome: Genome, dataset: Dataset) -> None:
        self.streams = Streams(dataset)
        self.front_end = stream_front_end(genome, dataset, FRAMES_AT_ONCE)
        self._model = NativeModel(self.front_end.graph)
        self._hop = self.front_end.form.shape[0] // FRAMES_AT_ONCE
        self.features = math.prod(self.front_end.shape[1:])
        self.frame_s = self._hop / self.streams.medium.rate_hz
        self.event_s = self.streams.event_s(LONG_EVENT_SHARE)
        self.late_s = late_s(self.streams.event_s(0.5))
        self.before = self.frames(BEFORE * self.event_s)
        self.after = self.frames(max(AFTER * self.event_s, self.late_s))

    def reaching(self, before: int) -> Footage:
        """With scenes that have at least so many frames up to the end of their event."""
        longer = copy.copy(self)
        longer.before = max(self.before, before)
        return longer

    def frames(self, seconds: float) -> int:
        return math.ceil(seconds / self.frame_s)

    def scenes(self, part: str, random: np.random.Generator) -> Scenes:
        return Scenes(self.streams, part, self.before * self._hop, self.after * self._hop, random)

    def of_stream(self, pieces: Iterable[np.ndarray]) -> np.ndarray:
        samples = np.concatenate(list(pieces))
        frames, call = len(samples) // self._hop, self.front_end.form.shape
        padded = np.concatenate([samples, np.repeat(samples[-1:], -len(samples) % call[0], axis=0)])
        return self._model.stream([padded.reshape(-1, *call)])[0].reshape(-1, self.features)[:frames]

    def of_scenes(self, scenes: Iterable[np.ndarray]) -> np.ndarray:
        return self.of_stream(scenes).reshape(-1, self.before + self.after, self.features)
