"""Training for the tasks that give one answer for each example."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from host.data.dataset import Dataset
from host.kinds import KINDS
from host.records.job import Lengths, Recipe, TrainingJob
from host.space.front_end import FrontEnd
from host.space.network import Network
from host.tasks.features import FeatureMaker
from host.tasks.task import Lesson, Predict

EPOCHS, MIN_STEPS, MAX_EXAMPLES = 10, 400, 80_000  # of a usual training
LONG_EPOCHS, LONG_COPIES = 1000, 24
MAX_COPY_BYTES, COPY_TIME_SHARE = 400 << 20, 0.15
EXAMPLES_AT_ONCE = 512  # are augmented together
VARIED_EXAMPLES, MAX_VARIED_COPIES = 3000, 8
CLOSING_S, SCORING_S_PER_EXAMPLE = 8.0, 0.0005


def example_lengths(dataset: Dataset, recipe: Recipe) -> Lengths:
    epoch_steps = math.ceil(dataset.counts["train"] / recipe.batch)
    usual_steps = max(min(EPOCHS * epoch_steps, MAX_EXAMPLES // recipe.batch), MIN_STEPS)
    scored = dataset.counts["validation"] + dataset.counts["test"]
    return Lengths(
        epoch_steps=epoch_steps,
        usual_steps=recipe.epochs * epoch_steps if recipe.epochs else usual_steps,
        long_steps=LONG_EPOCHS * epoch_steps,
        usual_copies=KINDS[dataset.form.kind].usual_copies,
        long_copies=LONG_COPIES,
        closing_s=CLOSING_S + SCORING_S_PER_EXAMPLE * scored,
    )


def input_units(front_end: FrontEnd, sample: np.ndarray) -> tuple[float, int]:
    """Free units standardise the features, at no cost on the device."""
    if front_end.has_free_units:
        return 1 / max(1.0, float(sample.std())), round(sample.mean())
    codes = front_end.graph.outputs[0]
    return codes.scale, codes.zero_point


class ExampleLesson(Lesson):
    calibration_examples = 256

    def __init__(
        self, job: TrainingJob, network: Network, dataset: Dataset, random: np.random.Generator, *, augments: bool
    ) -> None:
        self.network = network
        self.dataset = dataset
        self.recipe = job.recipe
        self.targets = dataset.targets("train")
        self._random = random
        self._augments = augments
        self._kind = KINDS[dataset.form.kind]
        self._maker = FeatureMaker(network.front_end, dataset, cache=job.recipe.cache_features)
        self.codes = self._maker.codes("train")
        sample = self.codes[random.permutation(len(self.codes))[: self.calibration_examples]]
        self.input_scale, self.input_zero_point = input_units(network.front_end, sample)
        self._calibration = self._varied(sample, random)
        self.validation_codes, self.validation_targets = self._validation_with_copies()
        self._batches = self._endless_batches(self._with_copies(job))

    @abstractmethod
    def wanted(self, targets: np.ndarray) -> np.ndarray:
        """What the loss compares the outputs with."""

    def turns(self) -> np.ndarray:
        """How often each example is drawn in an epoch."""
        return np.ones(len(self.targets))

    def calibration(self) -> np.ndarray:
        return self._calibration

    def batch(self, progress: float, predict: Predict) -> tuple[np.ndarray, np.ndarray]:
        return next(self._batches)

    def _varied(self, codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if not self._augments:
            return codes
        return self._kind.vary_features(codes, self.network.front_end, self.input_zero_point, random)

    def _validation_with_copies(self) -> tuple[np.ndarray, np.ndarray]:
        """The copies are varied alike for every candidate."""
        codes = self._maker.codes("validation")
        random = np.random.default_rng(0)
        copies = min(MAX_VARIED_COPIES, VARIED_EXAMPLES // len(codes)) if self._augments else 0
        varied = [self._varied(codes, random) for _ in range(copies)]
        return np.concatenate([codes, *varied]), np.tile(self.dataset.targets("validation"), 1 + copies)

    def _with_copies(self, job: TrainingJob) -> np.ndarray:
        """Copy, example, and the axes of the codes."""
        if not (self._augments and job.copies):
            return self.codes[None]
        started_s = time.time()
        vary = self._kind.variation(self.dataset, self.network.front_end.form, self._random)
        if vary is None:
            return self.codes[None]
        copies = np.empty((1 + min(job.copies, MAX_COPY_BYTES // self.codes.nbytes), *self.codes.shape), np.int8)
        copies[0] = self.codes
        for made in range(1, len(copies)):
            if job.deadline_s is not None and time.time() - started_s >= COPY_TIME_SHARE * (job.deadline_s - started_s):
                return copies[:made]
            np.concatenate(
                [self._maker.compute(vary(batch)) for batch in self._maker.inputs("train")], out=copies[made]
            )
        return copies

    def _endless_batches(self, copies: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        random, size, turns = self._random, self.recipe.batch, self.turns()
        count = size * max(1, EXAMPLES_AT_ONCE // size)
        order = np.zeros(0, int)
        while True:
            while len(order) < count:
                drawn = np.repeat(np.arange(len(turns)), (turns + random.random(len(turns))).astype(int))
                order = np.concatenate([order, random.permutation(drawn)])
            chosen, order = order[:count], order[count:]
            codes = self._varied(copies[random.integers(len(copies), size=count), chosen], random)
            wanted = self.wanted(self.targets[chosen])
            for start in range(0, count, size):
                yield codes[start : start + size], wanted[start : start + size]
