"""Scores a model on a user's data."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from codegen.tflite_reader import parse_graph, read_model_file
from host.data.dataset import PARTS
from host.data.decoding import decode_dataset
from host.data.loading import Data, catalogue, data_name
from host.data.options import DataOptions
from host.data.splitting import split_catalogue
from host.measuring.accuracy import evaluate_model, input_form
from host.records.errors import InputError, about_model


def evaluate_file(model: Path, data: Data, part: str | None = None, group_pattern: str | None = None) -> dict[str, Any]:
    with about_model(model), tempfile.TemporaryDirectory(prefix="evoboard-", ignore_cleanup_errors=True) as scratch:
        graph = parse_graph(read_model_file(model))
        labels = graph.metadata.labels if graph.metadata.data_kind else list(map(str, range(graph.outputs[0].size)))
        options = DataOptions(labels, group_pattern=group_pattern, model_form=input_form(graph))
        found, _ = catalogue(data, options, Path(scratch))
        holds_training_examples = found.fingerprint == graph.metadata.data_fingerprint or "test" in found.given_parts
        part = part or ("test" if holds_training_examples else "all")
        parts, split = PARTS if part == "all" else [part], split_catalogue(found)
        if not any(split.entries.get(name) for name in parts):
            raise InputError(f"{data_name(data)} has no examples of {', '.join(found.labels)} in the part {part!r}")
        result = evaluate_model(graph, decode_dataset(found, split, Path(scratch), parts), parts)
    absent = [label for label, counts in zip(result.labels, result.confusion_matrix, strict=True) if not any(counts)]
    notes = [*found.notes, *found.reader.notes] + [f"no examples of: {', '.join(absent)}"] * bool(absent)
    notes += [f"not among the model's classes: {', '.join(found.unused_words)}"] * bool(found.unused_words)
    return asdict(result) | {"part": part, "notes": notes}
