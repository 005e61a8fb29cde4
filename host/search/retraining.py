"""Trains an earlier model's architecture on new data. It is a search with that one candidate."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from host.data.loading import Data, data_name, open_source
from host.data.options import DataOptions
from host.kinds import KINDS
from host.kinds.logs import with_column_answers
from host.records.errors import InputError
from host.report.summary import Summary
from host.search.earlier import Earlier, read_earlier
from host.search.experiment import run_sitting
from host.search.settings import load_settings
from host.tasks import task_named
from host.tasks.classify.classes import SILENCE, UNKNOWN

DEFAULT_MINUTES = 3.0
NAMED_CLASSES = 12


def run_retraining(source: Path, data: Data, out: Path | None, given: Mapping[str, Any], console: Console) -> Summary:
    """`given` are settings of a search, which override what the model records."""
    earlier = read_earlier(source)
    earlier = replace(earlier, founders=earlier.founders[:1])
    metadata = earlier.graph.metadata
    as_then = task_named(metadata.task).options_for(earlier.graph)
    given = {name: value for name, value in given.items() if value is not None}
    values = _recorded_settings(earlier, as_then) | given
    if as_then.detect:
        values["detect"] = list(dict.fromkeys([*as_then.detect, *given.get("detect", ())]))
    settings = load_settings(None, values)
    options = replace(settings.data_options, model_form=as_then.model_form)
    if as_then.classes and not settings.classes:
        options = replace(options, classes=_classes(list(as_then.classes), data, options, console))
    return run_sitting(data, settings, options, earlier, out, console)


def retraining_json(summary: Summary, source: Path) -> dict[str, Any]:
    """With the old model's test figures, named as the new one's are."""
    assert summary.best
    previous = summary.facts.compared.get(str(source))
    figures = None
    if previous:
        task, test = summary.best.task, previous.score.figures
        figures = {f"test_{name}": test[name] for name in task.test_figures} | task.model_figures({}, test)
        figures |= previous.cost.as_json() if previous.cost else {}
    return summary.as_json() | {"previous": figures, "folder": str(summary.folder)}


def _recorded_settings(earlier: Earlier, as_then: DataOptions) -> dict[str, Any]:
    metadata = earlier.graph.metadata
    values: dict[str, Any] = {"task": metadata.task, "candidates": 1, "workers": 1, "minutes": DEFAULT_MINUTES}
    values |= {"kind": as_then.kind, "columns": as_then.columns, "sample_rate": metadata.sample_rate}
    if metadata.reading:
        values |= metadata.reading.model_dump()
    if metadata.listening:
        values["false_alarms_per_hour"] = metadata.listening.false_alarms_per_hour
    if earlier.identity:
        values["engine"] = earlier.identity.engine
    return values


def _classes(old: list[str], data: Data, options: DataOptions, console: Console) -> list[str]:
    """A few new classes are meant to be added. Many are a collection, of which the model's own are a part."""
    with tempfile.TemporaryDirectory(prefix="evoboard-") as scratch:
        words = with_column_answers(open_source(data, KINDS, options, Path(scratch)), options).words
    known, present = {label.casefold() for label in old}, {word.casefold() for word in words}
    own = [label for label in old if label not in (UNKNOWN, SILENCE)]
    new = [word for word in words if word.casefold() not in known]
    absent = [label for label in own if label.casefold() not in present]
    if absent == own:
        return words
    if absent:
        raise InputError(
            f"{data_name(data)} has no examples of {', '.join(absent)}, which the model would forget. "
            "Add them, or list the classes that it is to have in --classes"
        )
    named = ", ".join(new[:NAMED_CLASSES]) + (", …" if len(new) > NAMED_CLASSES else "")
    if UNKNOWN in old or len(new) > len(old):
        if new:
            console.print(f"The model keeps its classes. To add any of {named}, list all in --classes")
        return old
    if new:
        console.print(f"New classes: {named}")
    return old + new
