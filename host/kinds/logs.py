"""Tables and logs whose classes or numbers stand in one of their columns."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from host.data.arrays import MAX_EXAMPLES, number_word, word_order
from host.data.catalogue import Catalogue, Entry, Targets, array_digest
from host.data.folders import FolderSource, people_in
from host.data.layouts import part_named
from host.data.loading import Source
from host.data.options import DataOptions
from host.data.reading import Reader
from host.kinds.series import Series
from host.kinds.series.clocks import as_clock, stands_still
from host.kinds.series.csv_table import label_name
from host.kinds.series.layout import MISSING
from host.kinds.series.reading import DEFAULT_WINDOW, left_out_notes, read_sheets, series_files
from host.kinds.series.sheet import Column, Sheet
from host.kinds.series.signals import LABEL, find_signals
from host.kinds.spellings import usual_spellings
from host.kinds.table import RowReader, Table
from host.records.errors import InputError
from host.records.wording import counted

MIN_RUN_ROWS = 8  # where the answer changes sooner, each row is an example
SMOOTH = 0.3  # the correlation of neighbouring rows, above which they are samples of one signal
PROBED_ROWS = 20_000
FEW_RUNS, STRETCHES = 7, 20
MIN_STRETCH_ROWS = 4 * DEFAULT_WINDOW
SERIES = Series()


@dataclass(frozen=True, kw_only=True)
class _Log:
    sheet: Sheet  # without the answers
    answers: np.ndarray  # for each row, a place in `words`
    words: list[str | None]  # None where a row has no answer
    part: str | None
    person: str | None

    def person_at(self, row: int) -> str | None:
        return self.sheet.rows(slice(row, row + 1)).person or self.person

    def respelt(self, usual: dict[str, str]) -> _Log:
        words = [word and usual.get(word, word) for word in self.words]
        return replace(self, words=words, answers=_one_place_each(words)[self.answers])

    def run_edges(self) -> np.ndarray:
        """Between two of them, the answer and the person stay the same."""
        changes = self.answers[1:] != self.answers[:-1]
        if people := self.sheet.person_column:
            changes |= people.values[1:] != people.values[:-1]
        return np.concatenate([[0], 1 + np.flatnonzero(changes), [len(self.answers)]])


@dataclass(frozen=True, kw_only=True)
class _Run:
    log: _Log
    word: str
    start: int
    end: int

    @property
    def name(self) -> str:
        return f"{self.log.sheet.path}, rows {self.start + 1} to {self.end}"


def with_column_answers(source: Source, options: DataOptions) -> Source:
    """The source itself, unless the options or its files name a column to learn."""
    named = options.label or options.target
    if named and (options.detect or (options.label and options.target)):
        raise InputError("choose one of --label, --target and --detect")
    if not isinstance(source, FolderSource):
        if named:
            raise InputError("--label and --target name a column of a CSV file, and arrays have their answers in y")
        return source
    if named:
        return LogSource(source, _tables(source), named, options)
    if options.detect or set(options.classes or ()) & set(source.words):
        return source
    first = next(filter(_is_data, source.first_files()), None)
    if first is None or not is_table(first):
        return source
    try:
        named = label_name(first)
    except InputError:
        if not source.words:  # in class folders, it is named once all files are read
            raise
    if named is None:
        return source
    paths = _tables(source)
    if source.words and not _outdoes_folders(paths, named):
        return source
    return LogSource(source, paths, named, options)


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SERIES.suffixes or SERIES.recognises(path)


def _is_data(path: Path) -> bool:
    is_note = path.suffix.lower() in ("", ".md", *SERIES.vague_suffixes)
    return path.stat().st_size > 0 and (is_table(path) or not is_note)


def _tables(source: FolderSource) -> list[Path]:
    paths = [path for path in source.files() if path.stat().st_size and is_table(path)]
    if not paths:
        raise InputError(f"{source.place} has no CSV files, whose column --label or --target could name")
    return paths


def _outdoes_folders(paths: list[Path], name: str) -> bool:
    """Whether the column tells apart what lies in one folder, and does not just repeat the folders' names."""
    words_in: dict[Path, set[str]] = defaultdict(set)
    for path in paths:
        (sheet,) = read_sheets([path], name).values()
        if any(column.name == name for column in sheet.columns):
            words_in[path.parent].update(filter(None, map(_class_word, sheet.named(name).words or ())))
    if all(len(words) <= 1 for words in words_in.values()):
        return False
    everywhere = set.intersection(*words_in.values())
    if len(everywhere) == 1 and all(len(words) <= 2 for words in words_in.values()):
        return False  # each folder's own class, and the pauses around it
    if all(word.lstrip("-").isdigit() for words in words_in.values() for word in words):
        raise InputError(
            f"the classes may be the folders, or the numbers in the column {name!r}. "
            f"For the folders, list them in --classes; for the column, say --label {name}"
        )
    return True


class LogSource:
    has_noise = False

    def __init__(self, folder: FolderSource, paths: list[Path], column: str, options: DataOptions) -> None:
        self._root, self._column = folder.root, column
        self.holds_numbers = bool(options.target)
        sheets = read_sheets(paths, None if options.target else column)
        names = [path.relative_to(self._root) for path in paths]
        people = people_in(names, options.group_pattern, by_folder=False)
        self._logs = []
        for sheet, name, person in zip(sheets.values(), names, people, strict=True):
            answers, words = _answers(sheet.named(column))
            part = next(filter(None, map(part_named, name.with_suffix("").parts)), None)
            part = None if part == "train" else part or folder.listed_part(sheet.path)
            rest = sheet.without(sheet.named(column))
            if not rest.columns:
                raise InputError(f"{sheet.path}: it has no column beside {column!r}")
            self._logs.append(_Log(sheet=rest, answers=answers, words=words, part=part, person=person))
        self._notes = [f"the answers come from the column {column!r}"]
        if not self.holds_numbers:
            self._unify_spellings(options.classes or ())
        self.words = sorted({word for log in self._logs for word in log.words if word}, key=word_order)
        if unanswered := sum(int(np.isin(log.answers, _places_of_none(log)).sum()) for log in self._logs):
            self._notes.append(
                counted(
                    unanswered,
                    "row has nothing in that column, and is left out",
                    "rows have nothing in that column, and are left out",
                )
            )
        if others := [path for path in folder.files() if str(path) not in sheets]:
            finding = counted(len(others), "file is empty or no table:", "files are empty or no tables, such as")
            self._notes.append(f"{finding} {others[0]}")

    def _unify_spellings(self, listed: Collection[str]) -> None:
        rows: Counter[str] = Counter()
        for log in self._logs:
            for place, count in enumerate(np.bincount(log.answers).tolist()):
                if word := log.words[place]:
                    rows[word] += count
        if respelt := usual_spellings(rows, listed):
            self._logs = [log.respelt(respelt) for log in self._logs]
            rare, usual = next(iter(respelt.items()))
            self._notes.append(f"other spellings of a class count as that class, such as {rare!r} for {usual!r}")

    def require_words(self) -> None:
        if not self.words:
            raise InputError(f"the column {self._column!r} is empty")

    def catalogue(self, targets: Targets, options: DataOptions) -> Catalogue:
        if not set(targets.by_word) & set(self.words):
            raise InputError(f"the column {self._column!r} has none of the classes {', '.join(targets.labels)}")
        kind = options.wanted_kind or self._kind()
        if kind not in (Series.name, Table.name):
            raise InputError(f"{self._root} holds tables, and {kind} data is needed")
        reader, entries, notes = (self._recordings if kind == Series.name else self._rows)(targets, options)
        reader.roles = {**reader.roles, self._column: LABEL}
        return Catalogue(
            labels=targets.labels,
            entries=entries,
            reader=reader,
            given_parts={log.part for log in self._logs if log.part},
            notes=self._notes + notes,
            unused_words=[word for word in self.words if word not in targets.by_word],
            root=self._root,
        )

    def _kind(self) -> str:
        """Whether a row is one sample of a recording, or an example of its own."""
        run_rows = np.concatenate([np.diff(log.run_edges()) for log in self._logs])
        if run_rows[run_rows >= MIN_RUN_ROWS].sum() < 0.9 * run_rows.sum():
            return Table.name
        log = max(self._logs, key=lambda each: len(each.sheet))
        edges = log.run_edges()
        longest = int(np.diff(edges).argmax())
        columns = log.sheet.rows(slice(edges[longest], min(edges[longest + 1], edges[longest] + PROBED_ROWS))).columns
        clocks = [as_clock(column) for column in columns]
        signals = [c for c, clock in zip(columns, clocks, strict=True) if c.is_numeric and not clock]
        smoothness = [_smoothness(column.values) for column in signals if not (column.problem or stands_still(column))]
        if any(clock and clock.is_time for clock in clocks) or np.median(smoothness or [0]) > SMOOTH:
            return Series.name
        if np.median(run_rows) < DEFAULT_WINDOW:
            return Table.name
        raise InputError(
            f"{log.sheet.path} has long runs of one answer, and no time stamps. If its rows are the samples of a "
            "recording, say --kind series; if each row is an example, say --kind table"
        )

    def _recordings(self, targets: Targets, options: DataOptions) -> tuple[Reader, list[Entry], list[str]]:
        """Each run of one answer is a recording, so that no window spans two."""
        runs = [
            _Run(log=log, word=word, start=start, end=end)
            for log in self._logs
            for start, end in itertools.pairwise(log.run_edges().tolist())
            if (word := log.words[log.answers[start]]) is not None and word in targets.by_word
        ]
        counts = Counter(run.word for run in runs)
        pieces = [piece for run in runs for piece in _stretches(run, counts[run.word])]
        notes = []
        if len(pieces) > len(runs):
            notes.append("some answers have only a few long runs, so each part has stretches of the same runs")
        sheets = {run.name: run.log.sheet.rows(slice(run.start, run.end)) for run in pieces}
        files = series_files(sheets, {run.name for run in pieces if run.log.part == "test"}, options)
        entries = [
            Entry(
                name=run.name,
                target=targets.by_word[run.word],
                word=run.word,
                part=run.log.part,
                group=run.log.person_at(run.start),
                digest=digest,
            )
            for run, digest in zip(pieces, files.digests, strict=True)
        ]
        return files.reader, entries, notes

    def _rows(self, targets: Targets, options: DataOptions) -> tuple[Reader, list[Entry], list[str]]:
        if sum(len(log.sheet) for log in self._logs) > MAX_EXAMPLES:
            raise InputError(f"each row would be an example, and the limit is {MAX_EXAMPLES:,} of them")
        sheets = {str(log.sheet.path): log.sheet for log in self._logs}
        signals = find_signals(sheets, options, in_time=False)
        reader = RowReader({name: each.values for name, each in signals.recordings.items()}, signals.names)
        reader.roles = signals.roles
        entries, notes = [], [*signals.notes, *left_out_notes(sheets)]
        for (name, recording), log in zip(signals.recordings.items(), self._logs, strict=True):
            people = log.sheet.person_column
            stretch_rows = math.ceil(len(log.sheet) / STRETCHES) if self._drifts(log) else None
            if stretch_rows and not (people or log.person):
                notes.append(f"the target drifts in {name}, so neighbouring rows stay in one part")
            for row, place in enumerate(log.answers.tolist()):
                if (word := log.words[place]) is None or word not in targets.by_word:
                    continue
                person = people.words[people.values[row]].casefold() if people and people.words else log.person
                entries.append(
                    Entry(
                        name=f"{name}[{row}]",
                        target=targets.by_word[word],
                        word=word,
                        part=log.part,
                        group=person or (f"{log.sheet.path.name} {row // stretch_rows}" if stretch_rows else None),
                        digest=array_digest(recording.values[row, signals.by_name]),
                    )
                )
        return reader, entries, notes

    def _drifts(self, log: _Log) -> bool:
        """Rows that follow one another in time would give each other's number away. A sorted table does not."""
        if not self.holds_numbers:
            return False
        numbers = np.array([float(word or "nan") for word in log.words])[log.answers]
        numbers = numbers[np.isfinite(numbers)]
        steps = np.diff(numbers)
        return bool(np.any(steps > 0) and np.any(steps < 0)) and _smoothness(numbers) > SMOOTH


def _answers(column: Column) -> tuple[np.ndarray, list[str | None]]:
    if column.words is not None:
        words = [_class_word(word) for word in column.words]
        return _one_place_each(words)[column.numbers()], words  # 1 and 1.0 are one class
    numbers, answers = np.unique(column.numbers(), return_inverse=True)
    return answers, [number_word(float(str(number))) for number in numbers]  # as it was written, not as a float32


def _one_place_each(words: list[str | None]) -> np.ndarray:
    places = {word: place for place, word in enumerate(words)}
    return np.array([places[word] for word in words], np.int32)


def _class_word(cell: str) -> str | None:
    if cell.casefold() in MISSING and cell.casefold() != "none":  # "none" is a usual class
        return None
    whole, _, fraction = cell.partition(".")
    return whole if whole.lstrip("-").isdigit() and not fraction.strip("0") else cell


def _places_of_none(log: _Log) -> list[int]:
    return [place for place, word in enumerate(log.words) if word is None]


def _smoothness(values: np.ndarray) -> float:
    centred = values - values.mean(dtype=float)
    return float(abs(centred[1:] @ centred[:-1]) / (centred @ centred))


def _stretches(run: _Run, runs_of_its_word: int) -> Iterator[_Run]:
    """Too few runs could not fill each part's share."""
    count = 1
    if runs_of_its_word < FEW_RUNS:
        count = max(1, min(STRETCHES // runs_of_its_word, (run.end - run.start) // MIN_STRETCH_ROWS))
    edges = np.linspace(run.start, run.end, count + 1).astype(int).tolist()
    for start, end in itertools.pairwise(edges):
        yield replace(run, start=start, end=end)
