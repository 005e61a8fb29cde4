"""Asks a model about a user's files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from codegen.graph import Graph, require
from codegen.tflite_reader import parse_graph, read_model_file
from host.data.reading import Reader
from host.data.sources import visible_files
from host.kinds import KINDS
from host.kinds.logs import is_table
from host.kinds.series.reading import left_out_notes, read_sheet
from host.kinds.series.signals import find_signals
from host.kinds.table import RowReader
from host.measuring.model_errors import about_model
from host.records.errors import InputError, unreadable_files
from host.records.wording import counted
from host.tasks import task_named
from host.tasks.task import Answer

Question = Path | np.ndarray  # a file, a folder, or one example
ARRAY_SUFFIX = ".npy"


@dataclass(frozen=True, kw_only=True)
class Prediction:
    file: Path | None
    row: int | None = None  # of a table, from 1
    answer: Answer

    @property
    def in_words(self) -> str:
        return f"{self.file}{f', row {self.row}' if self.row else ''}: {self.answer.words}"

    def as_json(self) -> dict[str, Any]:
        place = {"file": str(self.file) if self.file else None} | ({"row": self.row} if self.row else {})
        return place | self.answer.figures


@dataclass(frozen=True, kw_only=True)
class Predictions:
    answers: list[Prediction]
    notes: list[str]  # on what was left out

    def as_json(self) -> dict[str, Any]:
        return {"files": [answer.as_json() for answer in self.answers], "notes": self.notes}


def predict_files(model: Path, questions: Sequence[Question]) -> Predictions:
    answers, failures = [], []
    with about_model(model):
        asker = _Asker(parse_graph(read_model_file(model)))
        for question in asker.without_folders(questions):  # one by one, so that no answer depends on the other files
            try:
                answers += asker.ask(question)
            except InputError as error:
                if not isinstance(question, Path):
                    raise
                failures.append(str(error) if str(question) in str(error) else f"{question}: {error}")
    if failures:
        raise unreadable_files(failures)
    return Predictions(answers=answers, notes=asker.notes)


class _Asker:
    def __init__(self, graph: Graph) -> None:
        require(graph.metadata.data_kind in KINDS, "it was not made by evoboard, so it does not say what it takes")
        assert graph.metadata.data_kind
        task = task_named(graph.metadata.task)
        self._kind, self._rate_hz = KINDS[graph.metadata.data_kind], graph.metadata.sample_rate
        self._options, self._answer = task.options_for(graph), task.predictor(graph)
        self._takes_rows = not self._kind.suffixes  # its examples have no files of their own
        self.notes: list[str] = []

    def without_folders(self, questions: Sequence[Question]) -> Iterator[Question]:
        for question in questions:
            if isinstance(question, Path) and question.is_dir():
                yield from self._files_in(question)
            else:
                yield question

    def ask(self, question: Question) -> list[Prediction]:
        if not isinstance(question, Path):
            return [Prediction(file=None, answer=self._about_example(question))]
        if not question.is_file():
            raise InputError("there is no such file or folder")
        if question.suffix.lower() == ARRAY_SUFFIX:
            return [Prediction(file=question, answer=self._about_example(_loaded(question)))]
        if self._takes_rows:
            return self._about_rows(question)
        reader = self._kind.read_files([question], (), self._options).reader
        return [Prediction(file=question, answer=self._answer(reader, str(question)))]

    def _files_in(self, folder: Path) -> list[Path]:
        suits = {path: self._suits(path) for path in visible_files(folder)}
        if not any(suits.values()):
            raise InputError(f"{folder} has no files of {self._kind.name} data")
        if others := [path for path, is_data in suits.items() if not is_data]:
            finding = counted(len(others), "file is left out that is", "files are left out that are")
            self.notes.append(f"{finding} not {self._kind.name} data, such as {others[0]}")
        return [path for path, is_data in suits.items() if is_data]

    def _suits(self, path: Path) -> bool:
        if path.suffix.lower() == ARRAY_SUFFIX:
            return True
        if self._takes_rows:
            return is_table(path)
        return path.suffix.lower() in self._kind.suffixes or self._kind.recognises(path)

    def _about_example(self, example: np.ndarray) -> Answer:
        is_numbers = example.dtype.kind in "biuf" and example.size and np.isfinite(example).all()
        if not is_numbers or example.ndim + 1 not in self._kind.array_axes:
            raise InputError(
                f"{example.dtype} {example.shape} is not one example of {self._kind.name} data in finite numbers"
            )
        reader = self._kind.read_arrays({"train": example[None]}, np.array(self._rate_hz), self._options)
        return self._answer(reader, "train[0]")

    def _about_rows(self, path: Path) -> list[Prediction]:
        sheets = {str(path): read_sheet(path)}
        signals = find_signals(sheets, self._options, in_time=False)
        rows = signals.recordings[str(path)].values
        reader: Reader = RowReader({"rows": rows}, signals.names)
        self.notes += left_out_notes(sheets)
        return [
            Prediction(file=path, row=index + 1, answer=self._answer(reader, f"rows[{index}]"))
            for index in range(len(rows))
        ]


def _loaded(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError("it is not a .npy file of numbers") from error
