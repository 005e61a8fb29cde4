"""Runs a model that gives one answer for each example."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from codegen.fixed_point import quantised
from codegen.graph import Graph, Tensor, require
from codegen.native import NativeModel
from host.data.dataset import Dataset, Form, Origins
from host.data.reading import Reader
from host.kinds import KINDS
from host.kinds.table import row_form
from host.records.errors import InputError
from host.tasks.intervals import effective_count

MAX_CLIPPED_SHARE = 0.2
MAX_LISTED_FILES, SHOWN_FILES = 1000, 20


def input_form(graph: Graph) -> Form:
    """A model from elsewhere takes its values as they are, in one row."""
    kind = graph.metadata.data_kind
    if kind is None:
        return row_form(graph.inputs[0].size)
    require(kind in KINDS, f"it takes {kind} data, which this evoboard does not know")
    return KINDS[kind].model_form(graph)


class ExampleModel:
    """In the device's arithmetic."""

    def __init__(self, graph: Graph, *, cached: bool = False) -> None:
        self._model = NativeModel(graph, cached=cached)
        self._input = graph.inputs[0]
        self._form = input_form(graph)

    def outputs(self, examples: np.ndarray, held: Form) -> np.ndarray:
        """A row for each example."""
        inputs = in_units_of(self._input, KINDS[held.kind].fit(examples, held, self._form))
        return self._model.run([inputs])[0].reshape(len(examples), -1)

    def mean_output(self, reader: Reader, name: str) -> np.ndarray:
        """Over the clips or windows of a recording."""
        return self.outputs(reader.examples(name, "test"), reader.form).mean(axis=0, dtype=float)


@dataclass(frozen=True, kw_only=True)
class Answers:
    """A model's outputs for some examples, in real units."""

    outputs: np.ndarray
    targets: np.ndarray
    origins: Origins

    def effective_count(self, values: np.ndarray) -> float:
        return effective_count(values, self.origins.recordings, self.origins.people)

    def worst_recordings(self, badness: np.ndarray) -> list[np.ndarray]:
        """The places of each recording's examples, for those with any badness above 0. The worst mean comes first."""
        names = self.origins.recordings
        places: dict[str, list[int]] = {names[place]: [] for place in np.flatnonzero(badness > 0)}
        for place, name in enumerate(names):
            if name in places:
                places[name].append(place)
        means = {name: fmean(max(0.0, badness[place]) for place in each) for name, each in places.items()}
        return [np.array(places[name]) for name in sorted(means, key=lambda name: -means[name])[:MAX_LISTED_FILES]]


def answers_of(graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Answers:
    model, units = ExampleModel(graph), graph.outputs[0]
    pieces = []
    for part in (part for part in parts if dataset.counts[part]):
        outputs = np.concatenate([model.outputs(batch, dataset.form) for batch in dataset.batches(part)])
        if len(units.scales):
            outputs = (outputs.astype(np.float32) - units.zero_point) * units.scale
        pieces.append(Answers(outputs=outputs, targets=dataset.targets(part), origins=dataset.origins(part)))
    return pooled(pieces)


def pooled(pieces: Sequence[Answers]) -> Answers:
    origins = Origins(
        recordings=[name for piece in pieces for name in piece.origins.recordings],
        people=[name for piece in pieces for name in piece.origins.people],
    )
    outputs = np.concatenate([piece.outputs for piece in pieces])
    return Answers(outputs=outputs, targets=np.concatenate([piece.targets for piece in pieces]), origins=origins)


def in_units_of(tensor: Tensor, values: np.ndarray) -> np.ndarray:
    if values.dtype == tensor.dtype or tensor.dtype.kind == "f":
        return values
    codes = quantised(values, tensor)
    restored = (codes - tensor.zero_point) * tensor.scale
    if np.abs(restored - values).mean() > tensor.scale + MAX_CLIPPED_SHARE * np.abs(values).mean():
        raise InputError(
            f"values from {values.min():g} to {values.max():g} overflow the model's input; scale them as in training"
        )
    return codes
