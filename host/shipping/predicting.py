"""Asks a model about a user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from codegen.graph import require
from codegen.tflite_reader import parse_graph, read_model_file
from host.data.options import DataOptions
from host.data.reading import Reader
from host.kinds import KINDS
from host.kinds.kind import Kind
from host.measuring.model_errors import about_model
from host.records.errors import InputError, unreadable_files
from host.tasks import task_named
from host.tasks.task import Answer


def predict_files(model: Path, paths: Sequence[Path]) -> list[tuple[Path, Answer]]:
    answers, failures = [], []
    with about_model(model):
        graph = parse_graph(read_model_file(model))
        require(graph.metadata.data_kind in KINDS, "it was not made by evoboard, so it does not say what it takes")
        assert graph.metadata.data_kind
        task, kind = task_named(graph.metadata.task), KINDS[graph.metadata.data_kind]
        options, answer = task.options_for(graph), task.predictor(graph)
        for path in paths:  # one by one, so that no file's answer depends on the others
            try:
                reader, name = _reader(path, kind, options, graph.metadata.sample_rate)
                answers.append((path, answer(reader, name)))
            except InputError as error:
                failures.append(str(error) if str(path) in str(error) else f"{path}: {error}")
    if failures:
        raise unreadable_files(failures)
    return answers


def predictions_json(answers: Sequence[tuple[Path, Answer]]) -> dict[str, Any]:
    return {"files": [{"file": str(path), **answer.figures} for path, answer in answers]}


def _reader(path: Path, kind: Kind, options: DataOptions, rate_hz: int | None) -> tuple[Reader, str]:
    if not path.is_file():
        raise InputError("there is no such file")
    if path.suffix.lower() != ".npy":
        if not kind.suffixes:
            raise InputError(f"a model of {kind.name} data takes each example as a .npy file")
        return kind.read_files([path], (), options).reader, str(path)
    try:
        example = np.load(path, allow_pickle=False)[None]
    except (ValueError, EOFError) as error:
        raise InputError("it is not a .npy file of numbers") from error
    is_numbers = example.dtype.kind in "biuf" and example.size and np.isfinite(example).all()
    if not is_numbers or example.ndim not in kind.array_axes:
        raise InputError(
            f"{example.dtype} {example.shape[1:]} is not one example of {kind.name} data in finite numbers"
        )
    return kind.read_arrays({"train": example}, np.array(rate_hz), options), "train[0]"
