"""A classifier's head and training."""

from dataclasses import replace
from typing import Any

import numpy as np

from codegen.building import Chain
from codegen.graph import Graph, Tensor
from codegen.native import NativeModel
from host.data.dataset import Dataset
from host.space.network import Network
from host.space.quantisation import Parameters, quantised_chain
from host.tasks.answers import Answers
from host.tasks.classify.classes import UNKNOWN
from host.tasks.classify.scoring import class_weights, classifier_score
from host.tasks.examples import ExampleLesson
from host.tasks.task import Outcome, Predict, metadata_of

MARGIN = 6.0  # in logits, for a class of one recording
MAX_WORD_TURNS = 6


def balanced_turns(targets: np.ndarray) -> np.ndarray:
    """How often each example is drawn in an epoch. Those of rare classes are drawn more often."""
    counts = np.bincount(targets)
    return np.maximum(np.sqrt(counts.max() / counts[targets]), class_weights(targets))


def word_turns(dataset: Dataset) -> np.ndarray:
    """Likewise for the rare words within `_unknown_`, as its variety is what keeps other words from being keywords."""
    is_unknown = np.array(dataset.labels)[dataset.targets("train")] == UNKNOWN
    turns = np.ones(len(is_unknown))
    if is_unknown.any():
        words = np.array(dataset.origins("train").words)[is_unknown]
        _, places, counts = np.unique(words, return_inverse=True, return_counts=True)
        turns[is_unknown] = np.sqrt(counts[places].mean() / counts[places])
    return np.minimum(turns, MAX_WORD_TURNS)


def classifier_graph(network: Network, parameters: Parameters, dataset: Dataset) -> Graph:
    chain = _with_softmax(quantised_chain(network, parameters, front_end=True))
    return replace(chain.graph(), metadata=metadata_of(network, dataset))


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
        return balanced_turns(self.targets) * word_turns(self.dataset)

    def loss(self, outputs: Any, wanted: Any) -> Any:
        import tensorflow as tf

        logits = tf.reshape(outputs, wanted.shape) - self._margins()
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(wanted, logits))

    def _margins(self) -> np.ndarray:
        """A class of few recordings is known less well, so it must win by more (Cao and others, 2019)."""
        if not self.recipe.balance_classes:
            return np.zeros(1, np.float32)
        recordings = set(zip(self.targets.tolist(), self.dataset.origins("train").recordings, strict=True))
        counts = np.bincount([target for target, _ in recordings], minlength=len(self.dataset.labels))
        return (MARGIN * np.maximum(counts, 1) ** -0.25).astype(np.float32)

    def rough_quality(self, predict: Predict) -> float:
        return self._varied_quality(predict(self.validation_codes))

    def finish(self, parameters: Parameters) -> Outcome:
        behind_front_end = _with_softmax(quantised_chain(self.network, parameters, front_end=False))
        outputs = NativeModel(behind_front_end.graph()).run([self.validation_codes])[0]
        targets = self.dataset.targets("validation")
        plain = outputs[: len(targets)].reshape(len(targets), -1)
        answers = Answers(outputs=plain, targets=targets, origins=self.dataset.origins("validation"))
        return Outcome(
            graph=classifier_graph(self.network, parameters, self.dataset),
            score=classifier_score(answers, self.dataset.labels),
            varied_quality=self._varied_quality(outputs),
        )

    def _varied_quality(self, outputs: np.ndarray) -> float:
        hits = outputs.reshape(len(outputs), -1).argmax(axis=1) == self.validation_targets
        return float(np.average(hits, weights=class_weights(self.validation_targets)))
