"""Scores a model on a user's data."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codegen.tflite_reader import parse_graph, read_model_file
from host.data.dataset import PARTS
from host.data.loading import Data, data_name
from host.data.options import DataOptions
from host.measuring.model_errors import about_model
from host.records.errors import InputError
from host.records.score import Score
from host.shipping.foreign import Hints, described
from host.tasks import task_named
from host.tasks.loading import list_material
from host.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    task: Task
    score: Score
    part: str
    notes: list[str]
    assumptions: list[str]  # about a model from elsewhere
    was_searched: bool  # whether the data is that of the model's search

    def as_json(self) -> dict[str, Any]:
        return self.score.figures | {"part": self.part, "notes": [*self.assumptions, *self.notes]}


def evaluate_file(
    model: Path,
    data: Data,
    part: str | None = None,
    group_pattern: str | None = None,
    *,
    label: str | None = None,
    target: str | None = None,
    hints: Hints | None = None,
) -> Evaluation:
    with about_model(model), tempfile.TemporaryDirectory(prefix="evoboard-", ignore_cleanup_errors=True) as scratch:
        named = DataOptions(group_pattern=group_pattern, label=label, target=target)
        graph, assumptions = described(parse_graph(read_model_file(model)), model, data, hints or Hints(), named)
        task = task_named(graph.metadata.task)
        options = replace(
            task.options_for(graph), task=task.name, group_pattern=group_pattern, label=label, target=target
        )
        found = list_material(data, options, Path(scratch)).found
        was_searched = found.fingerprint == graph.metadata.data_fingerprint
        part = part or ("test" if was_searched or "test" in found.given_parts else "all")
        # A part that the search made is scored as the search did. Anything else is scored whole.
        if part == "all" or (part in found.given_parts and not was_searched):
            found = replace(found, keeps_copies=True, is_for_scoring=True)
        parts = PARTS if part == "all" else [part]
        dataset = task.decode(found, options, Path(scratch), parts)
        if task.is_empty(dataset):
            raise InputError(f"{data_name(data)} has no examples for this model in the part {part!r}")
        score = task.evaluate(graph, dataset, parts)
    notes = task.notes(score.figures, found, dataset)
    return Evaluation(
        task=task, score=score, part=part, notes=notes, assumptions=assumptions, was_searched=was_searched
    )
