"""Trains one candidate, and scores its int8 file on the validation part."""

import math
from collections.abc import Iterable

import numpy as np

from codegen.native import NativeModel
from codegen.tflite_writer import serialise_graph
from host.data.dataset import Dataset
from host.records.job import Failed, Recipe, Trained, TrainingJob
from host.space.blocks import build_network
from host.space.quantisation import Parameters, quantised_graph
from host.training.augmentation import vary_features
from host.training.batches import batches, with_sound_copies
from host.training.features import FeatureMaker
from host.training.inheritance import inherit, pack_weights
from host.training.schedule import stages
from host.training.trainable import Trainable, folded_weights, initial_weights

CALIBRATION_EXAMPLES = 256
HOPELESS_ERROR_RATIO = 1.2  # the rest of its training seldom mends more
SPARE_ERROR = 0.002
VARIED_EXAMPLES, MAX_VARIED_COPIES = 3000, 8


class DivergedError(Exception):
    """The loss is not a number."""


class Training:
    def __init__(self, job: TrainingJob, dataset: Dataset) -> None:
        self._dataset, self._network = dataset, build_network(job.genome, dataset)
        front_end, recipe = self._network.front_end, job.recipe
        random = np.random.default_rng([job.seed, job.candidate_id])
        maker = FeatureMaker(front_end, dataset, cache=recipe.cache_features)
        codes = maker.codes("train")
        sample = codes[random.permutation(len(codes))[:CALIBRATION_EXAMPLES]]
        self._units = front_end.graph.outputs[0].scale, front_end.graph.outputs[0].zero_point
        if front_end.has_free_units:  # these standardise the features, at no cost on the device
            self._units = 1 / max(1.0, float(sample.std())), round(sample.mean())
        blank = self._units[1]
        self._calibration = vary_features(sample, front_end, blank, random) if recipe.augment else sample
        self._validation_codes, self._validation_targets = _with_varied_copies(maker, blank, recipe)
        weights = initial_weights(self._network, random)
        if job.parent:
            weights = inherit(self._network, job.genome, weights, job.parent)
        if job.is_finalist and recipe.augment and front_end.form.kind == "audio":
            codes = with_sound_copies(codes, maker, job.deadline_s, random)
        self.model = Trainable(self._network, weights, *self._units)
        self._step = self.model.training_step(recipe)
        self._batches = batches(codes, dataset.targets("train"), front_end, blank, recipe, random)

    def advance(self, rates: Iterable[float]) -> float:
        """Returns the varied accuracy in floating point."""
        for rate in rates:
            if not math.isfinite(self._step(*next(self._batches), rate)):
                raise DivergedError
        return float(self._hits(self.model.logits(self._validation_codes)).mean())

    def result(self, *, stopped_early: bool = False) -> Trained:
        activations, weights = self.model.activations(self._calibration), self.model.weights
        ranges = {index: (float(values.min()), float(values.max())) for index, values in enumerate(activations)}
        if not np.isfinite(list(ranges.values())).all():
            raise DivergedError
        parameters = Parameters(folded_weights(weights), ranges, *self._units)
        network = NativeModel(quantised_graph(self._network, parameters, self._dataset, front_end=False))
        hits = self._hits(network.run([self._validation_codes])[0][:, 0])
        accuracies = float(hits[: self._dataset.counts["validation"]].mean()), float(hits.mean())
        content = serialise_graph(quantised_graph(self._network, parameters, self._dataset))
        return Trained(*accuracies, content, pack_weights(self._network, weights), stopped_early)

    def _hits(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1) == self._validation_targets


def _with_varied_copies(maker: FeatureMaker, blank: int, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """The validation part, and copies that are varied alike for every candidate."""
    codes, random = maker.codes("validation"), np.random.default_rng(0)
    copies = min(MAX_VARIED_COPIES, VARIED_EXAMPLES // len(codes)) if recipe.augment else 0
    varied = [vary_features(codes, maker.front_end, blank, random) for _ in range(copies)]
    return np.concatenate([codes, *varied]), np.tile(maker.dataset.targets("validation"), 1 + copies)


def train(job: TrainingJob, dataset: Dataset) -> Trained | Failed:
    training = Training(job, dataset)
    best = -1.0, training.model.weights
    hopeless_error = HOPELESS_ERROR_RATIO * (1 - job.accuracy_to_matter) + SPARE_ERROR
    try:
        for stage, rates in enumerate(stages(job, dataset.counts["train"])):
            if stage and job.recipe.stop_early and 1 - best[0] > hopeless_error:
                return training.result(stopped_early=True)
            if (accuracy := training.advance(rates)) >= best[0]:
                best = accuracy, training.model.weights
        training.model.weights = best[1]
        return training.result()
    except DivergedError:
        return Failed("training diverged: the loss is not a number")
