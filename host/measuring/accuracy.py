"""The accuracy of a .tflite file's own arithmetic."""

import math
from dataclasses import dataclass

import numpy as np

from codegen.graph import Graph
from codegen.native import NativeModel
from host.data.clips import resample_clips
from host.data.dataset import Dataset

BATCH_CLIPS = 512
Z_95 = 1.96


@dataclass(frozen=True)
class Evaluation:
    accuracy: float
    confidence_interval: tuple[float, float]
    clips: int
    labels: list[str]
    confusion_matrix: list[list[int]]  # a row for each true class


def wilson_interval(accuracy: float, count: int) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    weight = Z_95**2 / count
    margin = Z_95 * math.sqrt((accuracy * (1 - accuracy) + weight / 4) / count)
    low, high = ((accuracy + weight / 2 + sign * margin) / (1 + weight) for sign in (-1, 1))
    return max(0.0, low), min(1.0, high)


def evaluate_model(graph: Graph, dataset: Dataset, parts: list[str]) -> Evaluation:
    assert graph.sample_rate is not None
    model, classes = NativeModel(graph), len(dataset.labels)
    matrix = np.zeros((classes, classes), int)
    for part in parts:
        clips, targets = dataset.clips(part), dataset.targets(part)
        for start in range(0, len(clips), BATCH_CLIPS):
            batch = resample_clips(clips[start : start + BATCH_CLIPS], graph.sample_rate, graph.inputs[0].size)
            predicted = model.run([batch])[0].reshape(len(batch), classes).argmax(axis=1)
            np.add.at(matrix, (targets[start : start + BATCH_CLIPS], predicted), 1)
    count = int(matrix.sum())
    accuracy = int(matrix.trace()) / count
    return Evaluation(accuracy, wilson_interval(accuracy, count), count, dataset.labels, matrix.tolist())
