"""The accuracy of a .tflite file's own arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from codegen.graph import Graph, require
from codegen.native import NativeModel
from host.data.dataset import DTYPES, Dataset, Form, Kind
from host.data.decoding import fit_examples

RANKS = {"audio": 1, "series": 2, "table": 2, "image": 3}
Z_95 = 1.96


@dataclass(frozen=True)
class Evaluation:
    accuracy: float
    confidence_interval: tuple[float, float]
    examples: int
    labels: list[str]
    confusion_matrix: list[list[int]]  # a row for each true class


def wilson_interval(accuracy: float, count: int) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    weight = Z_95**2 / count
    margin = Z_95 * math.sqrt((accuracy * (1 - accuracy) + weight / 4) / count)
    low, high = ((accuracy + weight / 2 + sign * margin) / (1 + weight) for sign in (-1, 1))
    return max(0.0, low), min(1.0, high)


def input_form(graph: Graph) -> Form:
    """What a searched model takes."""
    require(graph.labels and graph.data_kind in DTYPES, "it does not say what data it takes; use a model from `evolve`")
    assert graph.labels
    source, kind = graph.inputs[0], cast(Kind, graph.data_kind)
    fits = len(graph.inputs) == 1 and source.dtype == DTYPES[kind] and len(source.shape) == 1 + RANKS[kind]
    fits &= graph.outputs[0].size == len(graph.labels) and bool(graph.sample_rate) == (kind == "audio")
    require(fits, "its description does not fit its input and output")
    units = (source.scale, source.zero_point) if kind == "image" else ()
    return Form(kind, source.shape[1:], graph.sample_rate, tuple(graph.columns) if graph.columns else None, *units)


def evaluate_model(graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Evaluation:
    model, form, classes = NativeModel(graph), input_form(graph), len(dataset.labels)
    matrix = np.zeros((classes, classes), int)
    for part in (part for part in parts if dataset.counts[part]):
        scores = [model.run([fit_examples(batch, dataset.form, form)])[0] for batch in dataset.batches(part)]
        np.add.at(matrix, (dataset.targets(part), np.concatenate(scores).reshape(-1, classes).argmax(axis=1)), 1)
    count = int(matrix.sum())
    accuracy = int(matrix.trace()) / count
    return Evaluation(accuracy, wilson_interval(accuracy, count), count, dataset.labels, matrix.tolist())
