"""Lets a model from elsewhere be scored as a searched one is, by giving it the description that it lacks."""

import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from codegen.building import Chain, floats
from codegen.graph import Graph, Tensor, require
from codegen.metadata import Metadata, Reading
from host.data.arrays import ArraySource
from host.data.loading import Data, Source, open_source
from host.data.options import DataOptions
from host.kinds import KINDS
from host.kinds.logs import with_column_answers
from host.records.errors import InputError
from host.shipping.foreign_inputs import InputHints, adapt_input
from host.tasks import task_named
from host.tasks.classify import Classify
from host.tasks.regress import Regress

MAX_LABEL_FILE_BYTES = 1 << 20
NAMED_CLASSES = 12
CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "RESHAPE")


@dataclass(frozen=True, kw_only=True)
class Hints(InputHints):
    """What the user says of a model from elsewhere."""

    classes: Sequence[str] | None = None  # in the order of its outputs
    columns: Sequence[str] | None = None
    rival: Graph | None = None  # a searched model, whose reading and split of the data it shares


def described(graph: Graph, path: Path, data: Data, hints: Hints, options: DataOptions) -> tuple[Graph, list[str]]:
    """With what was assumed, in words. `options` name the columns and groups of the data."""
    if graph.metadata.data_kind:
        if hints.classes or hints.columns or hints.sample_rate or hints.input_range:
            raise InputError(
                f"{path} says itself what it takes and names; "
                "--classes, --columns, --sample-rate and --input-range are for a model from elsewhere"
            )
        return graph, []
    require(len(graph.inputs) == len(graph.outputs) == 1, "to be scored, it needs one input and one output")
    options = replace(options, columns=hints.columns)
    if hints.rival:
        form = task_named(hints.rival.metadata.task).options_for(hints.rival).model_form
        require(hints.rival.metadata.listening is None, "only a detector from evoboard can be scored on a stream")
        assert form
        options = replace(options, kind=form.kind, columns=hints.columns or form.columns)
        recorded = (hints.rival.metadata.reading or Reading()).model_dump()
        options = replace(options, **{name: getattr(options, name) or value for name, value in recorded.items()})
    metadata = hints.rival.metadata if hints.rival else Metadata()
    if metadata.seen and metadata.seen.has_no_test:  # there is no split to share
        metadata = Metadata(reading=metadata.reading)
    with tempfile.TemporaryDirectory(prefix="evoboard-") as scratch:
        source = with_column_answers(open_source(data, KINDS, options, Path(scratch)), options)
        is_regression = _is_regression(graph, source, hints, options)
        labels = None if is_regression else _labels(graph, path, source, hints)
        task = task_named(Regress.name if is_regression else Classify.name)
        metadata = metadata.model_copy(update={"task": task.name, "labels": labels, "data_kind": None})
        graph = replace(_with_plain_output(graph, is_regression=is_regression), metadata=metadata)
        if isinstance(source, ArraySource):  # these are scaled as in training, and pass as they are
            return graph, []
        present = [word for word in source.words if word.casefold() in map(str.casefold, labels or ())]
        return adapt_input(graph, task.catalogue(source, replace(options, classes=present or None)), hints)


def _is_regression(graph: Graph, source: Source, hints: Hints, options: DataOptions) -> bool:
    if graph.outputs[0].size > 1 or hints.classes:
        return False
    if hints.rival:
        return hints.rival.metadata.task == Regress.name
    return bool(options.target) or (source.holds_numbers and len(source.words) > 2)


def _labels(graph: Graph, path: Path, source: Source, hints: Hints) -> list[str]:
    """The order of a model's outputs is never guessed from the folders."""
    count = max(2, graph.outputs[0].size)  # one output is the score of the second of two classes
    numbers = [str(index) for index in range(count)]
    listed = source.class_names if isinstance(source, ArraySource) else None
    if hints.classes:
        labels = list(hints.classes)
    elif not listed and (source.holds_numbers or (source.words and set(source.words) <= set(numbers))):
        labels = numbers
    else:
        labels = listed or _packed_labels(path, count)
    if not labels:
        source.require_words()
        raise InputError(
            f"{path} does not name its {count} classes. List them in the order of its outputs with --classes; "
            f"the data has {','.join(source.words[:NAMED_CLASSES])}{',…' * (len(source.words) > NAMED_CLASSES)}"
        )
    require(len(labels) == count, f"it tells {count} classes apart, and {len(labels)} are named")
    return labels


def _packed_labels(path: Path, count: int) -> list[str]:
    """TensorFlow Lite's metadata appends a zip archive to the model, with a text file that has a class on each line."""
    with suppress(zipfile.BadZipFile, zlib.error, UnicodeDecodeError, RuntimeError), zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.filename.endswith(".txt") and entry.file_size <= MAX_LABEL_FILE_BYTES:
                lines = archive.read(entry).decode("utf-8-sig").strip().splitlines()
                if len(lines) == count:
                    return [line.strip() for line in lines]
    return []


def _with_plain_output(graph: Graph, *, is_regression: bool) -> Graph:
    """A single output becomes a number in the target's units, or the scores of two classes."""
    output = graph.outputs[0]
    if output.size > 1:
        return graph
    chain = Chain(output)
    if output.dtype.kind != "f":
        chain.add("DEQUANTIZE", output=Tensor(output.shape, floats(0).dtype))
    if not is_regression:
        kinds = [operator.kind for operator in graph.operators if operator.kind not in CONVERSIONS]
        boundary = 0.5 if kinds[-1:] == ["LOGISTIC"] else 0.0  # of a probability, or of a logit
        chain.reshape(1, 1)
        chain.add("FULLY_CONNECTED", floats([[-1], [1]]), floats([2 * boundary, 0]), output=(1, 2))
    return replace(graph, operators=[*graph.operators, *chain.operators], outputs=[chain.last])
