"""Reads the numbers in one CSV file, however it was saved."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

import numpy as np

from host.errors import InputError

MAX_FILE_BYTES = 256 << 20
SEPARATORS = "\t;|, "
PROBED_LINES = 50
MAX_VALUE = 1e30
NUMBER = re.compile(r"[-+\u2212]?((\d+|\d{1,3}([ '\xa0\u202f.,]\d{3})+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
PLAIN = str.maketrans(",\u2212", ".-", " '\xa0\u202f")
SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
PERHAPS_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}")
MISSING = ("", "nan", "na", "n/a", "null", "none")


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str] | None
    cells: list[tuple[str, ...]]  # by column
    lines: list[int]
    separator: str

    def is_numeric(self, column: int) -> bool:
        return any(map(NUMBER.fullmatch, self.cells[column]))

    def numbers(self, columns: list[int]) -> np.ndarray:
        """Rows by columns."""
        text = "\n".join("\n".join(self.cells[column]) for column in columns)
        if "," in text:
            self._require_decimal_commas(columns, has_points="." in text)
        try:
            values = np.array(text.translate(PLAIN).split("\n"), float)
            if len(values) == len(columns) * len(self.lines) and np.all(np.abs(values) < MAX_VALUE):
                return values.reshape(len(columns), -1).T
        except ValueError:
            pass
        line, cell = min(item for item in self._items(columns) if not _is_finite(item[1]))
        raise InputError(f"{self.path}, line {line}: {f'{cell!r} is not a number' if cell else 'a value is missing'}")

    def _items(self, columns: list[int]) -> list[tuple[int, str]]:
        return [item for column in columns for item in zip(self.lines, self.cells[column], strict=True)]

    def _require_decimal_commas(self, columns: list[int], *, has_points: bool) -> None:
        commas = [item for item in self._items(columns) if "," in item[1]]
        if has_points or (self.separator != ";" and all(PERHAPS_THOUSANDS.fullmatch(cell) for _, cell in commas)):
            line, cell = min(commas)
            raise InputError(
                f"{self.path}, line {line}: the comma in {cell!r} may mark decimals or thousands; "
                "save the file with one decimal mark and no thousands separator"
            )


def _is_finite(cell: str) -> bool:
    try:
        return "\n" not in cell and abs(float(cell.translate(PLAIN))) < MAX_VALUE
    except ValueError:
        return False


def read_table(path: Path) -> Table:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path}: it is not UTF-8 text; save it again as CSV in UTF-8")
    try:
        separator = _separator(text)
        rows = _rows(text, separator)
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    counts = [_numbers_in(cells) for _, cells in rows[:PROBED_LINES] + rows[-PROBED_LINES:]]
    if not any(counts):
        raise InputError(f"{path}: it holds no rows of numbers")
    first = _first_row_of_numbers(rows, max(counts[len(counts) // 2 :]))
    width = mode(len(cells) for _, cells in rows[first : first + PROBED_LINES])
    names = next((cells for _, cells in reversed(rows[:first]) if _is_header(cells, width)), None)
    width = len(names) if names else width
    if width > 1 and [cell for cell in rows[first][1] if cell] == list(
        map(str, range(width - (not rows[first][1][0])))
    ):
        rows = rows[:first] + rows[first + 1 :] or rows  # pandas numbers the columns that have no names
    data = [(line, cells) for line, cells in rows[first:] if cells != names and not SUMMARY_ROW.fullmatch(cells[0])]
    for line, cells in data:
        if len(cells) > width:
            raise InputError(f"{path}, line {line}: it has {len(cells)} values, and the file has {width}")
    columns = list(zip(*(cells + [""] * (width - len(cells)) for _, cells in data), strict=True))
    if first and names is None and any(len(cells) > 1 for _, cells in rows[:first]):
        raise InputError(f"{path}, line {rows[first][0]}: no header above names its {width} values, each differently")
    return Table(path, names, columns, [line for line, _ in data], separator)


def _rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """With their line numbers, and without comments, empty rows and empty cells at the end."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not (cells[0].startswith("#") and rows and NUMBER.fullmatch(rows[-1][1][-1])):
            rows.append((reader.line_num, cells))
    return rows


def _separator(text: str) -> str:
    lines = [line.strip() for line in text.split("\n", PROBED_LINES)[:PROBED_LINES] if re.search(r"\w", line)]
    data = [line for line in lines[len(lines) // 2 :] if re.search(r"\d", line)]
    if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in data) and any("," not in line for line in lines[:1] + data):
        has_two_names = any(re.fullmatch(r"[^,]*[^\d,][^,]*,[^,]*[^\d,][^,]*", line) for line in lines)
        return "," if has_two_names else ";"  # one column with decimal commas
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in data]
    return next((s for s in SEPARATORS if 2 * sum(s in line for line in unquoted) > len(data)), ";")


def _first_row_of_numbers(rows: list[tuple[int, list[str]]], usual_count: int) -> int:
    """A row with a gap or a typing error still counts, so that it is reported and not taken for a title."""
    for index, (_, cells) in enumerate(rows):
        count, gaps = _numbers_in(cells), sum(cell.casefold() in MISSING for cell in cells)
        if count and (count + gaps >= usual_count or 2 * count > len(cells) > 1):
            above = [other for _, other in rows[max(0, index - 2) : index] if len(other) == len(cells)]
            return index - (len(above) == 2 and _numbers_in(above[1]) > 0 == _numbers_in(above[0]))
    return len(rows) - 1


def _numbers_in(cells: list[str]) -> int:
    return sum(map(bool, map(NUMBER.fullmatch, cells)))


def _is_header(cells: list[str], width: int) -> bool:
    """A title has too few cells, and a row of units repeats some."""
    return len(cells) >= width and len(set(cells[:width])) == width and (width == 1 or any(cells[1:]))
