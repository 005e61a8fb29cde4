"""Scores a model on a user's data."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codegen.graph import Graph
from codegen.metadata import Metadata, Reading
from codegen.tflite_reader import parse_graph, read_model_file
from host.data.catalogue import Catalogue
from host.data.dataset import PARTS
from host.data.loading import Data, data_name
from host.data.options import DataOptions
from host.data.seen import has_learnt_from, unseen_tests
from host.measuring.model_errors import about_model
from host.records.errors import InputError
from host.records.score import Score
from host.records.wording import counted
from host.shipping.foreign import Hints, described
from host.tasks import task_named
from host.tasks.loading import Material, list_material
from host.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    task: Task
    score: Score
    part: str
    notes: list[str]
    fingerprint: str  # of the data
    assumptions: Sequence[str] = ()  # about a model from elsewhere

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
        given = Reading(label=label, target=target, group_pattern=group_pattern)
        named = DataOptions(**given.model_dump())
        graph, assumptions = described(parse_graph(read_model_file(model)), model, data, hints or Hints(), named)
        material = material_for(graph, data, given, Path(scratch))
        return replace(evaluate_graph(graph, material, part, data_name(data), Path(scratch)), assumptions=assumptions)


def material_for(graph: Graph, data: Data, given: Reading, scratch: Path) -> Material:
    """Read as the model's own data was, where that fits. Other data need not have those columns or names."""
    task = task_named(graph.metadata.task)
    options = replace(task.options_for(graph), task=task.name, **given.model_dump())
    recorded = (graph.metadata.reading or Reading()).model_dump(exclude_none=True)
    if recorded.keys() - given.model_dump(exclude_none=True).keys():
        with suppress(InputError):
            as_then = replace(options, **recorded | given.model_dump(exclude_none=True))
            return list_material(data, as_then, Path(tempfile.mkdtemp(dir=scratch)))
    return list_material(data, options, scratch)


def evaluate_graph(graph: Graph, material: Material, part: str | None, name: str, scratch: Path) -> Evaluation:
    task, found, metadata = material.task, material.found, graph.metadata
    fingerprint = found.fingerprint
    was_searched = fingerprint == metadata.data_fingerprint
    has_own_test = was_searched and not (metadata.seen and metadata.seen.has_no_test)
    part = part or ("test" if has_own_test or "test" in found.given_parts else "all")
    notes = []
    if metadata.has_earlier_split and part not in ("all", *found.given_parts):
        raise InputError(
            f"the model is from an evoboard that split data differently, so it may have been trained on today's {part} "
            "part. Score new recordings with --part all, or make a new model of it with `evoboard retrain`"
        )
    if part == "all":
        found = replace(found, keeps_copies=True, is_for_scoring=True)
        notes += _training_notes(metadata, found)
    elif part == "test" and metadata.seen and not has_own_test:
        unseen, left_out = unseen_tests(metadata.seen, found)
        tests = [replace(entry, part="test") for entry in unseen]
        found = replace(found, entries=tests, given_parts={"test"}, keeps_copies=True, is_for_scoring=True)
        if left_out:
            finding = counted(left_out, "recording of the test part is", "recordings of the test part are")
            notes.append(f"{finding} left out, as the model may have learnt from {'it' if left_out == 1 else 'them'}")
    elif part in found.given_parts and not was_searched:
        found = replace(found, keeps_copies=True, is_for_scoring=True)
    parts = PARTS if part == "all" else [part]
    dataset = task.decode(found, material.options, scratch, parts)
    if task.is_empty(dataset):
        raise InputError("; ".join([f"{name} has no examples for this model in the part {part!r}", *notes]))
    score = task.evaluate(graph, dataset, parts)
    notes += task.notes(score.figures, found, dataset)
    return Evaluation(task=task, score=score, part=part, notes=notes, fingerprint=fingerprint)


def _training_notes(metadata: Metadata, found: Catalogue) -> list[str]:
    if metadata.seen and has_learnt_from(metadata.seen, found):
        advice = "" if metadata.seen.has_no_test else "; --part test scores only others"
        return [f"the model was trained on some of these recordings, which flatters it{advice}"]
    if metadata.has_earlier_split:
        return ["the model is from an earlier evoboard; if it was trained on these recordings, the score flatters it"]
    return []
