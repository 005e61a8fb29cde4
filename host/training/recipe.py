"""Trains one candidate as its job says, and has its task score the result."""

import math

import numpy as np

from codegen.tflite_writer import serialise_graph
from host.data.dataset import Dataset
from host.records.job import Failed, Trained, TrainingJob
from host.space.quantisation import Parameters
from host.tasks import TASKS
from host.training.inheritance import inherit, pack_weights
from host.training.schedule import learning_rate, stage_progress
from host.training.trainable import Trainable, folded_weights, initial_weights

LOSS_MEMORY_STEPS = 50


class DivergedError(Exception):
    """The loss is not a number."""


class Training:
    def __init__(self, job: TrainingJob, dataset: Dataset) -> None:
        task = TASKS[dataset.task]
        random = np.random.default_rng([job.seed, job.candidate_id])
        self._job = job
        self._network = task.network(job.genome, dataset)
        self._lesson = task.lesson(job, self._network, dataset, random)
        weights = initial_weights(self._network, random)
        if job.parent:
            weights = inherit(self._network, job.genome, weights, job.parent)
        self._model = Trainable(self._network, weights, self._lesson.input_scale, self._lesson.input_zero_point)
        if job.parent and job.parent.is_folded:
            self._model.unfold(self._lesson.calibration())
        self._step = self._model.training_step(self._lesson.loss, muon=job.recipe.optimiser == "muon")
        self._steps = 0
        self._recent_loss = 0.0

    def run(self) -> Trained:
        """It ends with the weights of its best stage."""
        stages = len(self._job.stages)
        if stages == 1:
            self._train_stage(0)
            return self._result()
        best_quality, best_weights = -math.inf, self._model.weights
        for stage in range(stages):
            self._train_stage(stage)
            quality = self._lesson.rough_quality(self._model.predict)
            if quality >= best_quality:
                best_quality, best_weights = quality, self._model.weights
        self._model.weights = best_weights
        return self._result()

    def _train_stage(self, stage: int) -> None:
        for progress in stage_progress(self._job, stage):
            codes, wanted = self._lesson.batch(progress, self._model.predict)
            decay = self._job.recipe.weight_decay * self._lesson.decay_factor(self._recent_loss)
            loss = self._step(codes, wanted, learning_rate(self._job, stage, progress), float(decay))
            if not math.isfinite(loss):
                raise DivergedError
            self._steps += 1
            self._recent_loss += (loss - self._recent_loss) / LOSS_MEMORY_STEPS

    def _result(self) -> Trained:
        weights = self._model.weights
        ranges = self._model.ranges(self._lesson.calibration())
        if not np.isfinite(list(ranges.values())).all():
            raise DivergedError
        parameters = Parameters(
            weights=folded_weights(weights),
            ranges=ranges,
            input_scale=self._lesson.input_scale,
            input_zero_point=self._lesson.input_zero_point,
        )
        outcome = self._lesson.finish(parameters)
        return Trained(
            score=outcome.score,
            varied_quality=outcome.varied_quality,
            model=serialise_graph(outcome.graph),
            weights=pack_weights(self._network, weights),
            steps=self._steps,
        )


def train(job: TrainingJob, dataset: Dataset) -> Trained | Failed:
    try:
        return Training(job, dataset if job.fold is None else dataset.fold(job.fold)).run()
    except DivergedError:
        return Failed(reason="training diverged: the loss is not a number")
