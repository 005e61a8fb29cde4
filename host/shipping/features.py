"""A user's data as the features that an exported network takes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from codegen.graph import require
from codegen.halves import halves_of
from codegen.tflite_reader import parse_graph, read_model_file
from host.data.dataset import PARTS
from host.data.loading import Data, data_name
from host.measuring.model_errors import about_model
from host.records.errors import InputError
from host.tasks import task_named
from host.tasks.examples import outputs_and_targets
from host.tasks.loading import list_material


def features_and_targets(
    model: Path, data: Data, part: str, *, group_pattern: str | None, label: str | None, target: str | None
) -> tuple[np.ndarray, np.ndarray]:
    if part not in (*PARTS, "all"):
        raise InputError(f"the part must be one of {', '.join(PARTS)} and all, and is {part!r}")
    with about_model(model), tempfile.TemporaryDirectory(prefix="evoboard-", ignore_cleanup_errors=True) as scratch:
        graph = parse_graph(read_model_file(model))
        require(not graph.metadata.listening, "a detector has no examples; give recordings to its exported front end")
        front_end = replace(halves_of(graph).front_end, metadata=graph.metadata)
        task = task_named(graph.metadata.task)
        options = replace(
            task.options_for(graph), task=task.name, group_pattern=group_pattern, label=label, target=target
        )
        parts = PARTS if part == "all" else [part]
        dataset = task.decode(list_material(data, options, Path(scratch)).found, options, Path(scratch), parts)
        if task.is_empty(dataset):
            raise InputError(f"{data_name(data)} has no examples for this model in the part {part!r}")
        features, targets = outputs_and_targets(front_end, dataset, parts)
    return features.reshape(-1, *front_end.outputs[0].shape[1:]), targets
