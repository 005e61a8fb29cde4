"""A classifier's head and training."""

from dataclasses import replace
from typing import Any

import numpy as np

from codegen.building import Chain
from codegen.graph import Graph, Tensor
from codegen.native import NativeModel
from host.data.dataset import Dataset
from host.records.score import Score
from host.space.network import Network
from host.space.quantisation import Parameters, quantised_chain
from host.tasks.examples import ExampleLesson
from host.tasks.intervals import wilson_interval
from host.tasks.task import Outcome, Predict, metadata_of


def accuracy_score(accuracy: float, examples: int) -> Score:
    interval = wilson_interval(accuracy, examples)
    figures = {"accuracy": accuracy, "confidence_interval": list(interval)}
    return Score(quality=accuracy, least_quality=interval[0], figures=figures)


def classifier_graph(network: Network, parameters: Parameters, dataset: Dataset) -> Graph:
    chain = _with_softmax(quantised_chain(network, parameters, front_end=True))
    return replace(chain.graph(), metadata=metadata_of(network.front_end.form, dataset))


def _with_softmax(chain: Chain) -> Chain:
    chain.add("SOFTMAX", output=Tensor.quantised(chain.last.shape, np.int8, 1 / 256, -128), Beta=1.0)
    return chain


class ClassifierLesson(ExampleLesson):
    def wanted(self, targets: np.ndarray) -> np.ndarray:
        classes, smoothing = len(self.dataset.labels), self.recipe.label_smoothing
        shares = np.full((len(targets), classes), smoothing / classes, np.float32)
        shares[np.arange(len(targets)), targets] += 1 - smoothing
        return shares

    def turns(self) -> np.ndarray:
        if not self.recipe.balance_classes:
            return super().turns()
        counts = np.bincount(self.targets)
        return np.sqrt(counts.max() / counts)[self.targets]

    def loss(self, outputs: Any, wanted: Any) -> Any:
        import tensorflow as tf

        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(wanted, tf.reshape(outputs, wanted.shape)))

    def rough_quality(self, predict: Predict) -> float:
        return float(self._hits(predict(self.validation_codes)).mean())

    def finish(self, parameters: Parameters) -> Outcome:
        behind_front_end = _with_softmax(quantised_chain(self.network, parameters, front_end=False))
        hits = self._hits(NativeModel(behind_front_end.graph()).run([self.validation_codes])[0])
        plain = self.dataset.counts["validation"]
        return Outcome(
            graph=classifier_graph(self.network, parameters, self.dataset),
            score=accuracy_score(float(hits[:plain].mean()), plain),
            varied_quality=float(hits.mean()),
        )

    def _hits(self, scores: np.ndarray) -> np.ndarray:
        return scores.reshape(len(scores), -1).argmax(axis=1) == self.validation_targets
