"""Turns the cells of one column into numbers, times or words, a block at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from host.kinds.series.layout import NUMBER
from host.kinds.series.sheet import MAX_VALUE, Column

PLAIN = str.maketrans(",\u2212", ".-", " '\xa0\u202f")
GROUPED = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,]\d{3})+")
WHOLE = re.compile(r"^[-+\u2212]?[1-9]\d*$", re.MULTILINE)
DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?")
TIME_OF_DAY = re.compile(r"(?<![\d:])(?:(\d{1,2}):)?(\d\d):(\d\d)(?:[.,:](\d+))?")
MEASURE = re.compile(r"\D*\d+[.,]\d+\D*|[-+]?\d+ ?[^\d\s]+|[$€£(\[]-?\d+\D*|.*[:=] ?-?\d.*|0x[\da-f]+", re.IGNORECASE)
HALF_DAY_S = 43_200
MAX_WORDS = 100_000
STEADY_SHARE = 0.9

Cell = tuple[int, str]  # with its line's number


class Cells(ABC):
    def __init__(self, path: Path, name: str, unit: str) -> None:
        self.path, self.name, self.unit = path, name, unit
        self._blocks: list[np.ndarray] = []
        self.problem: str | None = None

    @abstractmethod
    def add(self, cells: list[str], lines: Sequence[int]) -> None: ...

    @abstractmethod
    def column(self) -> Column: ...

    def complain(self, line: int, reason: str) -> None:
        self.problem = self.problem or f"{self.path}, line {line}: {reason}"

    def _joined(self) -> np.ndarray:
        blocks, self._blocks = self._blocks, []
        return np.concatenate(blocks)


class Numbers(Cells):
    def __init__(self, path: Path, name: str, unit: str) -> None:
        super().__init__(path, name, unit)
        self.first_with: dict[str, Cell] = {}  # by mark, which is a point or a comma
        self.decimal_marks: set[str] = set()  # those that somewhere cannot stand between thousands
        self.has_whole_numbers = False

    def add(self, cells: list[str], lines: Sequence[int]) -> None:
        text = "\n".join(cells)
        for mark in {".", ","} - self.decimal_marks:
            if mark in text:
                self.first_with.setdefault(mark, next(c for c in zip(lines, cells, strict=True) if mark in c[1]))
                if any(mark in cell and not GROUPED.fullmatch(cell.strip()) for cell in cells):
                    self.decimal_marks.add(mark)
        if not (self.decimal_marks or self.has_whole_numbers):
            self.has_whole_numbers = bool(WHOLE.search(text))
        self._blocks.append(_compact(self._parsed(text, cells, lines)))

    def _parsed(self, text: str, cells: list[str], lines: Sequence[int]) -> np.ndarray:
        plain = text.translate(PLAIN).split("\n")
        try:
            values = np.array(plain, float)
        except ValueError:
            values = np.array([_number_or_nan(cell) for cell in plain])
        wrong = np.flatnonzero(~(np.abs(values) < MAX_VALUE))
        if len(wrong):
            cell = cells[wrong[0]].strip()
            self.complain(lines[wrong[0]], f"{cell!r} is not a number" if cell else "a value is missing")
            values[wrong] = np.nan
        return values

    def column(self) -> Column:
        return Column(name=self.name, unit=self.unit, values=self._joined(), problem=self.problem)


class Times(Cells):
    def add(self, cells: list[str], lines: Sequence[int]) -> None:
        import pandas

        if DATE.fullmatch(cells[0].strip()):
            moments = pandas.to_datetime([cell.strip() for cell in cells], format="ISO8601", utc=True, errors="coerce")
            seconds = (moments - pandas.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
        else:  # other dates may start with the day or the month, and the time of day tells enough
            seconds = np.array([_seconds_of_day(cell) for cell in cells])
        if len(wrong := np.flatnonzero(np.isnan(seconds))):
            self.complain(lines[wrong[0]], f"{cells[wrong[0]]!r} is not a time")
        self._blocks.append(seconds)

    def column(self) -> Column:
        seconds = self._joined()
        if seconds.max() <= 2 * HALF_DAY_S:  # past midnight, or past noon on a 12-hour clock
            seconds = np.unwrap(seconds, period=HALF_DAY_S)
        return Column(name=self.name, unit="s", values=seconds, is_time=True, problem=self.problem)


class Words(Cells):
    def __init__(self, path: Path, name: str, unit: str) -> None:
        super().__init__(path, name, unit)
        self._places: dict[str, int] = {}

    def add(self, cells: list[str], lines: Sequence[int]) -> None:
        if len(self._places) > MAX_WORDS:
            self.complain(lines[0], f"the column {self.name!r} has more than {MAX_WORDS:,} different texts")
            self._blocks.append(np.zeros(len(cells), np.int32))
            return
        places = self._places
        self._blocks.append(np.array([places.setdefault(cell.strip(), len(places)) for cell in cells], np.int32))

    def column(self) -> Column:
        return Column(name=self.name, values=self._joined(), words=list(self._places), problem=self.problem)


def sort_of(first_cells: list[str]) -> type[Cells]:
    filled = [cell for cell in first_cells if cell]
    if any(map(NUMBER.fullmatch, filled)):
        return Numbers
    if 2 * sum(bool(DATE.fullmatch(cell) or TIME_OF_DAY.search(cell)) for cell in filled) > len(filled):
        return Times
    # Numbers with something stuck to them must be reported, and not dropped as text.
    measures = {cell for cell in filled if MEASURE.fullmatch(cell)}
    return Numbers if len(measures) > 2 and 2 * len(measures) > len(set(filled)) else Words


def question_marks(columns: list[Numbers], separator: str) -> None:
    """Where a point or comma may stand between thousands, the column cannot be used."""
    marks = {mark for column in columns for mark in column.first_with}
    decimal_marks = {mark for column in columns for mark in column.decimal_marks}
    usual_mark = "," if separator == ";" else "."
    for column in columns:
        for mark, (line, cell) in column.first_with.items():
            among_whole_numbers = column.has_whole_numbers and mark not in column.decimal_marks
            is_unproven = mark != usual_mark and mark not in decimal_marks
            if among_whole_numbers or is_unproven or (mark == "," and "." in marks):
                column.problem = None
                column.complain(
                    line,
                    f"the {'comma' if mark == ',' else 'point'} in {cell!r} may mark decimals or thousands; "
                    "save the file with one decimal mark and no thousands separator",
                )


def _number_or_nan(cell: str) -> float:
    with suppress(ValueError):
        return float(cell)
    return np.nan


def _seconds_of_day(cell: str) -> float:
    match = TIME_OF_DAY.search(cell)
    if not match:
        return np.nan
    hours, minutes, seconds, fraction = match.groups()
    if hours is None and fraction is None:  # 12:30 is hours and minutes, and 12:30.5 minutes and seconds
        hours, minutes, seconds = minutes, seconds, "0"
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _compact(values: np.ndarray) -> np.ndarray:
    """In the fewest bytes that will do. Only a clock needs all of its digits."""
    if np.all(np.abs(values) <= np.iinfo(np.int16).max) and np.all(values == np.rint(values)):
        return values.astype(np.int16)
    steps = np.diff(values)
    is_steady = max(np.sum(steps >= 0), np.sum(steps <= 0)) >= STEADY_SHARE * len(steps)
    return values if is_steady or abs(values[0]) > 1 << 24 else values.astype(np.float32)
