"""A detector's training. Fresh scenes keep coming, and the network's worst false alarms are kept for it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from codegen.metadata import Listening
from codegen.native import NativeModel
from host.data.dataset import Dataset
from host.records.job import TrainingJob
from host.records.score import Score
from host.space.network import Network
from host.space.quantisation import Parameters
from host.tasks.detect.footage import Footage
from host.tasks.detect.model import detector_graph, frames_per_step, score_chain
from host.tasks.detect.threshold import peaks_of
from host.tasks.detect.validation import Validation
from host.tasks.examples import input_units
from host.tasks.intervals import wilson_interval
from host.tasks.task import Lesson, Outcome, Predict

# The shares of a batch. The rest are false alarms that were mined.
EVENT_SHARE, NEAR_MISS_SHARE, ORDINARY_SHARE = 0.32, 0.14, 0.14
ROUND_STEPS, FIRST_ROUNDS = 100, 3
# What a round adds. It scans the other sound for the length of so many scenes.
ROUND_EVENTS, ROUND_NEAR_MISSES, ROUND_ORDINARY, ROUND_MINED, ROUND_SCANNED = 160, 80, 200, 60, 500
ROUNDS_KEPT = 12
SCAN_ROWS = 16

CROP = 2.0  # in lengths of a long event
BEYOND_REACH, MAX_CROP_FRAMES = 1.2, 2048
EARLIEST, LATEST = -0.2, 0.6  # when an event should be reported, around its end, as shares of the time allowed
MAX_TEMPO_CHANGE, MAX_TEMPO_WOBBLE = 0.2, 0.35
FALSE_ALARM_WEIGHT = 2.0
CALIBRATION_BATCHES = 8
EVENT, SILENT, EITHER = 1, 0, -1  # what is wanted at a step


class _Shelf:
    """Scenes as frames. When it is full, new ones replace others."""

    def __init__(self, capacity: int, footage: Footage) -> None:
        self.frames = np.zeros((capacity, footage.before + footage.after, footage.features), np.int8)
        self.labels = np.full(capacity, -1)
        self.lengths = np.full(capacity, footage.frames(footage.event_s))  # of what matters, in frames
        self.added = 0

    @property
    def count(self) -> int:
        return min(self.added, len(self.frames))

    def add(self, frames: np.ndarray) -> np.ndarray:
        """Returns their places."""
        places = (self.added + np.arange(len(frames))) % len(self.frames)
        self.frames[places] = frames
        self.added += len(frames)
        return places


class DetectorLesson(Lesson):
    def __init__(self, job: TrainingJob, network: Network, dataset: Dataset, random: np.random.Generator) -> None:
        self._network = network
        self._dataset = dataset
        self._recipe = job.recipe
        self._random = random
        footage = Footage(job.genome, dataset)
        self._stride = frames_per_step(job.genome)
        self._lock_out_steps = math.ceil(footage.frames(footage.streams.event_s(0.5)) / self._stride)
        self._validation = Validation(footage, job, self._stride, self._lock_out_steps)
        # A crop's first steps see an empty past, as a stream's do. Its later ones must see what the network can reach.
        crop = max(
            footage.frames(CROP * footage.event_s),
            network.reach_frames + footage.frames(BEYOND_REACH * footage.late_s),
        )
        self._crop = self._stride * math.ceil(min(crop, MAX_CROP_FRAMES) / self._stride)
        self._footage = footage = footage.reaching(self._crop)
        self._scenes = footage.scenes("train", random)
        self._rest = self._scenes.endless_rest()
        self._events = _Shelf(ROUNDS_KEPT * ROUND_EVENTS, footage)
        self._near_misses = _Shelf(ROUNDS_KEPT * ROUND_NEAR_MISSES, footage)
        self._ordinary = _Shelf(ROUNDS_KEPT * ROUND_ORDINARY, footage)
        self._mined = _Shelf(ROUNDS_KEPT * ROUND_MINED, footage)
        self._steps = 0
        for _ in range(FIRST_ROUNDS):
            self._add_scenes()
        self._unscanned = self._add_ordinary()
        self.input_scale, self.input_zero_point = input_units(network.front_end, self._unscanned)

    def batch(self, progress: float, predict: Predict) -> tuple[np.ndarray, np.ndarray]:
        if self._steps % ROUND_STEPS == 0:
            if self._steps:
                self._add_scenes()
                self._unscanned = self._add_ordinary()
            self._mine(predict)
        self._steps += 1
        return self._batch()

    def calibration(self) -> np.ndarray:
        return np.concatenate([self._batch()[0] for _ in range(CALIBRATION_BATCHES)])

    def loss(self, outputs: Any, wanted: Any) -> Any:
        """An event needs one high score in its time. Elsewhere the highest score counts, as it raises the alarm."""
        import tensorflow as tf

        logits, excluded = tf.reshape(outputs, wanted.shape), -1e4
        best = tf.reduce_max(tf.where(wanted == EVENT, logits, excluded), axis=1)
        worst = tf.reduce_max(tf.where(wanted == SILENT, logits, excluded), axis=1)
        misses = tf.where(best > excluded, tf.nn.softplus(-best), 0.0)
        return tf.reduce_mean(tf.reduce_sum(misses + FALSE_ALARM_WEIGHT * tf.nn.softplus(worst), axis=1))

    def rough_quality(self, predict: Predict) -> float:
        return 1 - self._validation.judge(lambda frames: self._logits(frames, predict)).missed_share

    def finish(self, parameters: Parameters) -> Outcome:
        behind_front_end = score_chain(self._network, parameters, front_end=False).graph()
        model, codes = NativeModel(behind_front_end), behind_front_end.outputs[0]
        call = behind_front_end.inputs[0].shape[1]

        def logits(frames: np.ndarray) -> np.ndarray:
            calls = np.pad(frames, ((0, -len(frames) % call), (0, 0)), "edge").reshape(-1, call, frames.shape[1])
            scores = model.stream([calls])[0].reshape(-1, codes.shape[-1])
            return (scores.astype(np.float32) - codes.zero_point) * codes.scale

        verdict = self._validation.judge(logits, step=codes.scale)
        threshold = round(verdict.threshold / codes.scale) + codes.zero_point
        listening = Listening(
            threshold=threshold,
            lock_out_steps=self._lock_out_steps,
            late_s=self._footage.late_s,
            false_alarms_per_hour=self._dataset.false_alarms_per_hour,
        )
        interval = wilson_interval(verdict.missed_share, self._dataset.counts["validation"])
        figures = {"missed_share": verdict.missed_share, "confidence_interval": list(interval), "hours": verdict.hours}
        score = Score(quality=1 - verdict.missed_share, least_quality=1 - interval[1], figures=figures)
        graph = detector_graph(self._network, parameters, self._dataset, listening)
        return Outcome(graph=graph, score=score, varied_quality=verdict.varied_quality)

    def _add_scenes(self) -> None:
        footage = self._footage
        events = [self._scenes.event(may_splice=True) for _ in range(ROUND_EVENTS)]
        scenes, labels, lengths = zip(*events, strict=True)
        places = self._events.add(footage.of_scenes(scenes))
        self._events.labels[places] = labels
        self._events.lengths[places] = np.array(lengths) / (footage.frame_s * footage.streams.medium.rate_hz)
        self._near_misses.add(footage.of_scenes(self._scenes.near_miss() for _ in range(ROUND_NEAR_MISSES)))

    def _add_ordinary(self) -> np.ndarray:
        """Returns the frames that they were drawn from."""
        frames = self._footage.of_stream(self._some_rest())
        self._ordinary.add(self._around(frames, self._random.integers(len(frames), size=ROUND_ORDINARY)))
        return frames

    def _some_rest(self) -> Iterator[np.ndarray]:
        footage = self._footage
        wanted = footage.streams.medium.samples(ROUND_SCANNED * (footage.before + footage.after) * footage.frame_s)
        while wanted > 0:
            piece = next(self._rest)
            wanted -= len(piece)
            yield piece

    def _around(self, frames: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return frames[(ends[:, None] + np.arange(-self._footage.before, self._footage.after)) % len(frames)]

    def _logits(self, frames: np.ndarray, predict: Predict) -> np.ndarray:
        """Step and label. The stream is cut into a few rows, which the trainer takes side by side."""
        padded = np.pad(frames, ((0, -len(frames) % (SCAN_ROWS * self._stride)), (0, 0)), "edge")
        rows = padded.reshape(SCAN_ROWS, -1, *self._network.front_end.shape[1:])
        return predict(rows).reshape(-1, len(self._dataset.labels))

    def _mine(self, predict: Predict) -> None:
        scores = self._logits(self._unscanned, predict).max(axis=1)
        peaks = peaks_of(scores, self._lock_out_steps)
        worst = peaks[np.argsort(scores[peaks])[-ROUND_MINED:]]
        self._mined.add(self._around(self._unscanned, worst * self._stride))

    def _batch(self) -> tuple[np.ndarray, np.ndarray]:
        random, footage, size = self._random, self._footage, self._recipe.batch
        counts = [math.floor(share * size) for share in (NEAR_MISS_SHARE, ORDINARY_SHARE)]
        counts.insert(0, math.ceil(EVENT_SHARE * size))
        counts.append(size - sum(counts))
        mined = self._mined if self._mined.count else self._ordinary  # a calibration may come before any step
        shelves = (self._events, self._near_misses, self._ordinary, mined)
        drawn = [(shelf, random.integers(shelf.count, size=n)) for shelf, n in zip(shelves, counts, strict=True)]
        labels = np.concatenate([shelf.labels[places] for shelf, places in drawn])
        lengths = np.concatenate([shelf.lengths[places] for shelf, places in drawn])
        scenes = np.concatenate([shelf.frames[places] for shelf, places in drawn])

        latest = footage.frames(LATEST * footage.late_s)
        last_end = self._crop - latest - self._stride
        ends = random.uniform(np.minimum(lengths * (1 + MAX_TEMPO_CHANGE), last_end), last_end)
        from_end = np.arange(self._crop) - ends[:, None]
        times = np.rint(footage.before + self._at_other_tempo(from_end)).astype(int).clip(0, scenes.shape[1] - 1)
        codes = scenes[np.arange(size)[:, None], times]
        if self._recipe.augment:
            codes = footage.streams.medium.vary_features(codes, random)

        step_ends = from_end[:, self._stride - 1 :: self._stride]
        is_due = (step_ends >= EARLIEST * footage.late_s / footage.frame_s) & (step_ends <= latest + self._stride / 2)
        is_own = labels[:, None] == np.arange(len(self._dataset.labels))
        wanted = np.where(is_own[:, None], np.where(is_due, EVENT, EITHER)[:, :, None], SILENT)
        return codes.reshape(size, self._crop, *self._network.front_end.shape[1:]), wanted.astype(np.int32)

    def _at_other_tempo(self, from_end: np.ndarray) -> np.ndarray:
        """Faster or slower as a whole, and from syllable to syllable. The end stays where it is."""
        if not self._recipe.augment:
            return from_end
        tempos, wobbles, phases, periods = self._random.uniform(-1, 1, (4, len(from_end), 1))
        turn = 2 * np.pi / (self._footage.frames(self._footage.event_s) * (0.7 + 0.3 * periods))
        wobble = (np.sin(turn * from_end + np.pi * phases) - np.sin(np.pi * phases)) / turn
        return from_end * (1 + MAX_TEMPO_CHANGE * tempos) + MAX_TEMPO_WOBBLE * wobbles * wobble
