"""Reads the numbers in one CSV file, however it was saved."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode

import numpy as np

from host.records.errors import InputError

MAX_FILE_BYTES, MAX_LINE_CHARACTERS = 256 << 20, 32_768
SEPARATORS = "\t;|, "
PROBED_ROWS, BLOCK_CELLS = 200, 100_000
MAX_VALUE = 1e30
NUMBER = re.compile(r"[-+\u2212]?((\d+|\d{1,3}([ '\xa0\u202f.,]\d{3})+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
PLAIN = str.maketrans(",\u2212", ".-", " '\xa0\u202f")
SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
PERHAPS_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}")
MISSING = ("", "nan", "na", "n/a", "null", "none")


Row = tuple[int, list[str]]  # with its line number


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    names: list[str] | None
    width: int
    first_rows: list[Row]

    def first_cells(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.first_rows]

    def is_numeric(self, column: int) -> bool:
        return any(map(NUMBER.fullmatch, self.first_cells(column)))

    def numbers(self, columns: list[int]) -> np.ndarray:
        """Rows by columns."""
        blocks, first_comma = [], None
        has_points, has_decimal_commas = False, self.separator == ";"
        for items in self._blocks(columns):
            text = "\n".join(cell for _, cell in items)
            commas = [item for item in items if "," in item[1]] if "," in text else []
            first_comma, has_points = first_comma or next(iter(commas), None), has_points or "." in text
            has_decimal_commas |= not all(PERHAPS_THOUSANDS.fullmatch(cell) for _, cell in commas)
            blocks.append(self._parsed(text, items))
        if first_comma and (has_points or not has_decimal_commas):
            raise InputError(
                f"{self.path}, line {first_comma[0]}: the comma in {first_comma[1]!r} may mark decimals or thousands; "
                "save the file with one decimal mark and no thousands separator"
            )
        return np.concatenate(blocks).reshape(-1, len(columns))

    def _blocks(self, columns: list[int]) -> Iterator[list[tuple[int, str]]]:
        """Of line numbers and cells. A whole file of those would take thirty times its size."""
        items: list[tuple[int, str]] = []
        for line, cells in _rows(self.path, self.separator):
            if line < self.first_rows[0][0] or cells == self.names or SUMMARY_ROW.fullmatch(cells[0]):
                continue
            if len(cells) > self.width:
                raise InputError(f"{self.path}, line {line}: it has {len(cells)} values, and the file has {self.width}")
            if len(items) >= BLOCK_CELLS:
                yield items
                items = []
            cells += [""] * (self.width - len(cells))
            items += [(line, cells[column]) for column in columns]
        yield items

    def _parsed(self, text: str, items: list[tuple[int, str]]) -> np.ndarray:
        with suppress(ValueError):
            values = np.array(text.translate(PLAIN).split("\n"), float)
            if len(values) == len(items) and np.all(np.abs(values) < MAX_VALUE):
                return values
        line, cell = next((item for item in items if not _is_finite(item[1])), (self.first_rows[0][0], ""))
        raise InputError(f"{self.path}, line {line}: {f'{cell!r} is not a number' if cell else 'a value is missing'}")


def _is_finite(cell: str) -> bool:
    try:
        return "\n" not in cell and abs(float(cell.translate(PLAIN))) < MAX_VALUE
    except ValueError:
        return False


def read_table(path: Path) -> Table:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    separator = _separator(path)
    rows = list(islice(_rows(path, separator), PROBED_ROWS))
    counts = [_numbers_in(cells) for _, cells in rows[len(rows) // 2 :]]
    if not any(counts):
        raise InputError(f"{path}: it holds no rows of numbers")
    first = _first_row_of_numbers(rows, max(counts))
    width = mode(len(cells) for _, cells in rows[first:])
    names = next((cells for _, cells in reversed(rows[:first]) if _is_header(cells, width)), None)
    if names is None and any(len(cells) > 1 for _, cells in rows[:first]):
        raise InputError(f"{path}, line {rows[first][0]}: no header above names its {width} values, each differently")
    width, top = len(names) if names else width, [cell for cell in rows[first][1] if cell]
    counts_columns = len(top) > 1 and len(top) >= width - 1 and top == list(map(str, range(len(top))))
    if counts_columns and not names and first + 1 < len(rows):
        first += 1  # pandas numbers the columns that have no names
    return Table(path, separator, names, width, rows[first:])


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while line := file.readline(MAX_LINE_CHARACTERS):
            if "\0" in line:
                raise InputError(f"{path}: it is not UTF-8 text; save it again as CSV in UTF-8")
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(f"{path}: a line has {len(line):,} characters or more; give each sample its own row")
            yield line


def _rows(path: Path, separator: str) -> Iterator[Row]:
    """Without empty rows, empty cells at the end, and comments among the numbers."""
    reader, last_cell = csv.reader(_lines(path), delimiter=separator, skipinitialspace=True), ""
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not (cells[0].startswith(("# ", "//")) and NUMBER.fullmatch(last_cell)):
                last_cell = cells[-1]
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error


def _separator(path: Path) -> str:
    lines = list(islice((line.strip() for line in _lines(path) if re.search(r"\w", line)), PROBED_ROWS))
    data = [line for line in lines[len(lines) // 2 :] if re.search(r"\d", line)]
    if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in data) and any("," not in line for line in lines[:1] + data):
        has_two_names = any(re.fullmatch(r"[^,]*[^\d,][^,]*,[^,]*[^\d,][^,]*", line) for line in lines)
        return "," if has_two_names else ";"  # one column with decimal commas
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in data]
    return next((s for s in SEPARATORS if 2 * sum(s in line for line in unquoted) > len(data)), ";")


def _first_row_of_numbers(rows: list[Row], usual_count: int) -> int:
    """A row with a gap or a typing error still counts, so that it is reported and not taken for a title."""
    for index, (_, cells) in enumerate(rows):
        count, gaps = _numbers_in(cells), sum(cell.casefold() in MISSING for cell in cells)
        if count and (count + gaps >= usual_count or 2 * count > len(cells) > 1):
            above = [other for _, other in rows[max(0, index - 2) : index] if len(other) == len(cells)]
            follows_a_header = len(above) == 2 and _numbers_in(above[0]) == 0 and _numbers_in(above[1]) > 0
            return index - 1 if follows_a_header else index
    return len(rows) - 1


def _numbers_in(cells: list[str]) -> int:
    return sum(map(bool, map(NUMBER.fullmatch, cells)))


def _is_header(cells: list[str], width: int) -> bool:
    """A title has too few cells, and a row of units repeats some."""
    return len(cells) >= width and len(set(cells[:width])) == width and (width == 1 or any(cells[1:]))
