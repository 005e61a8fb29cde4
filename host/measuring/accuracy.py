"""The accuracy of a .tflite file's own arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from codegen.graph import Graph, Tensor, require
from codegen.native import NativeModel
from host.data.dataset import DTYPES, Dataset, Form, Kind
from host.data.decoding import fit_examples
from host.measuring.inputs import quantised
from host.records.errors import InputError

RANKS = {"audio": 1, "series": 2, "table": 2, "image": 3}
Z_95 = 1.96
MAX_CLIPPED_SHARE = 0.2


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
    """A model from elsewhere takes its values as they are, in one row."""
    metadata = graph.metadata
    if not metadata.labels or metadata.data_kind not in DTYPES:
        require(len(graph.inputs) == len(graph.outputs) == 1 < graph.outputs[0].size, "it is not a classifier")
        return Form("table", (1, graph.inputs[0].size))
    source, kind = graph.inputs[0], cast(Kind, metadata.data_kind)
    fits = len(graph.inputs) == 1 and source.dtype == DTYPES[kind] and len(source.shape) == 1 + RANKS[kind]
    fits &= graph.outputs[0].size == len(metadata.labels) and bool(metadata.sample_rate) == (kind == "audio")
    require(fits, "its description does not fit its input and output")
    units = (source.scale, source.zero_point) if kind == "image" else ()
    return Form(
        kind,
        source.shape[1:],
        metadata.sample_rate,
        tuple(metadata.columns) if metadata.columns else None,
        *units,
    )


def _in_units_of(tensor: Tensor, values: np.ndarray) -> np.ndarray:
    if values.dtype == tensor.dtype or tensor.dtype.kind == "f":
        return values
    codes = quantised(values, tensor)
    restored = (codes - tensor.zero_point) * tensor.scale
    if np.abs(restored - values).mean() > tensor.scale + MAX_CLIPPED_SHARE * np.abs(values).mean():
        raise InputError(
            f"values from {values.min():g} to {values.max():g} overflow the model's input; scale them as in training"
        )
    return codes


def evaluate_model(graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Evaluation:
    model, form, classes = NativeModel(graph), input_form(graph), len(dataset.labels)
    matrix = np.zeros((classes, classes), int)
    for part in (part for part in parts if dataset.counts[part]):
        fitted = (fit_examples(batch, dataset.form, form) for batch in dataset.batches(part))
        scores = [model.run([_in_units_of(graph.inputs[0], batch)])[0] for batch in fitted]
        np.add.at(matrix, (dataset.targets(part), np.concatenate(scores).reshape(-1, classes).argmax(axis=1)), 1)
    count = int(matrix.sum())
    accuracy = int(matrix.trace()) / count
    return Evaluation(accuracy, wilson_interval(accuracy, count), count, dataset.labels, matrix.tolist())
