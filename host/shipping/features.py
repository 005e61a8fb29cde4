"""A user's data as the features that an exported network takes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from codegen.graph import require
from codegen.halves import halves_of
from codegen.metadata import Reading
from codegen.tflite_reader import parse_graph, read_model_file
from host.data.dataset import PARTS
from host.data.loading import Data, data_name
from host.measuring.model_errors import about_model
from host.records.errors import InputError
from host.shipping.evaluating import material_for
from host.tasks.answers import answers_of


def features_and_targets(model: Path, data: Data, part: str, given: Reading) -> tuple[np.ndarray, np.ndarray]:
    if part not in (*PARTS, "all"):
        raise InputError(f"the part must be one of {', '.join(PARTS)} and all, and is {part!r}")
    with about_model(model), tempfile.TemporaryDirectory(prefix="evoboard-", ignore_cleanup_errors=True) as scratch:
        graph = parse_graph(read_model_file(model))
        require(not graph.metadata.listening, "a detector has no examples; give recordings to its exported front end")
        front_end = replace(halves_of(graph).front_end, metadata=graph.metadata)
        material, parts = material_for(graph, data, given, Path(scratch)), PARTS if part == "all" else [part]
        dataset = material.task.decode(material.found, material.options, Path(scratch), parts)
        if material.task.is_empty(dataset):
            raise InputError(f"{data_name(data)} has no examples for this model in the part {part!r}")
        answers = answers_of(front_end, dataset, parts)
    return answers.outputs.reshape(-1, *front_end.outputs[0].shape[1:]), answers.targets
