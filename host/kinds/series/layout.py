"""Finds how a text file holds its table: what surrounds the values, what separates them, and where they start."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode

from host.records.errors import InputError

MAX_LINE_CHARACTERS = 32_768
SEPARATORS = "\t;|, "
PROBED_ROWS = 200
NUMBER = re.compile(r"[-+\u2212]?((\d+|\d{1,3}([ '\xa0\u202f.,]\d{3})+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
MISSING = ("", "nan", "na", "n/a", "null", "none")
MONITOR_STAMP = re.compile(r"(\d\d:\d\d:\d\d[.:]\d+) ?-?> ?|\[(\d\d:\d\d:\d\d[.:]\d+)\] ?")
NAMED_VALUE = re.compile(r"""["']?([^\W\d][\w.]*)["']? ?[:=]\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\d:])""")
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/°%²].*|-?|1|[munµμkh]?(s|g|m|v|a|t|pa|hz|n|w)|sec|seconds?|deg ?[cf]?|rad|dps|rpm|lux|ppm|[cfk]"
    r"|m?bar|lsb|counts?|raw|db",
    re.IGNORECASE,
)
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}

Line = tuple[int, str]  # with its number
Row = tuple[int, list[str]]


@dataclass(frozen=True, kw_only=True)
class Layout:
    path: Path
    separator: str
    names: list[str]  # empty strings without a header
    units: list[str]
    first_rows: list[Row]
    has_stamps: bool  # a serial monitor's, which become the first column
    names_each_value: bool  # as in "x:0.1 y:0.2"
    headings: set[str]  # the lines above the values, which a logger repeats when it restarts
    cut_line: int | None  # a first one, where the capture began in mid-line

    def cells(self, text: str) -> list[str]:
        return _cells(text, self.separator)

    def plain(self, number: int, text: str) -> str:
        """A line of values as ordinary CSV."""
        stamp, values = _unstamped(text) if self.has_stamps else ("", text)
        values = _unwrapped(values)
        if self.names_each_value:
            pairs = NAMED_VALUE.findall(values)
            wanted = self.names[1:] if self.has_stamps else self.names
            if [name for name, _ in pairs] != wanted[: len(pairs)] or not pairs:
                raise InputError(f"{self.path}, line {number}: it does not give {', '.join(wanted)}, as the others do")
            values = self.separator.join(value for _, value in pairs)
        return stamp + self.separator + values if self.has_stamps else values


def filled_lines(path: Path) -> Iterator[Line]:
    """With their line ends. An accented letter is one character, however it was typed."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), start=1):
            if "\0" in line:
                raise InputError(f"{path}: it is not UTF-8 text; save it again as CSV in UTF-8")
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(f"{path}: a line has {len(line):,} characters or more; give each sample its own row")
            if line.strip(SEPARATORS + '"\n\xa0'):
                yield number, unicodedata.normalize("NFC", line)


def find_layout(path: Path) -> Layout:
    lines = list(islice(filled_lines(path), PROBED_ROWS))
    has_stamps = _holds_for_most([bool(MONITOR_STAMP.match(text)) for _, text in lines])
    bare = [(number, _unwrapped(_unstamped(text)[1] if has_stamps else text)) for number, text in lines]
    names_each_value = _holds_for_most([_is_named_values(text) for _, text in bare])
    if names_each_value:
        separator = "\t"
        rows, names = _named_rows(path, bare)
        units = [""] * len(names)
    else:
        separator = _separator([text.strip() for _, text in bare])
        all_rows = [(number, cells) for number, text in bare if (cells := _cells(text, separator))]
        rows, names, units = _headed_rows(path, all_rows)
    cut_line = None
    if len(rows) > 1 and rows[0][0] == lines[0][0] and len(rows[0][1]) < len(names):
        cut_line, rows = rows[0][0], rows[1:]
    if has_stamps:
        stamps = {number: _unstamped(text)[0] for number, text in lines}
        rows = [(number, [stamps[number], *cells]) for number, cells in rows]
        names, units = ["serial monitor's time", *names], ["", *units]
    return Layout(
        path=path,
        separator=separator,
        names=names,
        units=units,
        first_rows=rows,
        has_stamps=has_stamps,
        names_each_value=names_each_value,
        headings={text.strip() for number, text in lines if number < rows[0][0]},
        cut_line=cut_line,
    )


def _holds_for_most(facts: list[bool]) -> bool:
    """Of the later lines, as titles come first."""
    later = facts[len(facts) // 2 :]
    return 2 * sum(later) > len(later)


def _unstamped(text: str) -> tuple[str, str]:
    match = MONITOR_STAMP.match(text)
    return (match[1] or match[2], text[match.end() :]) if match else ("", text)


def _unwrapped(text: str) -> str:
    """Without brackets around the line, and without separators at its end."""
    text = text.lstrip(" ").rstrip(SEPARATORS + "\n")
    if text and text[0] in CLOSERS and text.find(CLOSERS[text[0]]) in (-1, len(text) - 1):
        return text[1:].removesuffix(CLOSERS[text[0]]).strip()
    return text


def _cells(text: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_named_values(text: str) -> bool:
    rest, count = NAMED_VALUE.subn("", text)
    return count > 0 and not re.search(r"\d", rest.replace("s^2", "").replace("/s2", ""))


def _named_rows(path: Path, lines: list[Line]) -> tuple[list[Row], list[str]]:
    pairs = {number: NAMED_VALUE.findall(text) for number, text in lines}
    names_in = {number: tuple(name for name, _ in found) for number, found in pairs.items() if found}
    ((names, _),) = Counter(names_in.values()).most_common(1)
    if len(set(names)) < len(names):
        raise InputError(f"{path}: its lines name several values alike ({', '.join(names)}); give each its own name")
    rows = [(number, [value for _, value in pairs[number]]) for number in names_in if names_in[number] == names]
    return rows, list(names)


def _separator(lines: list[str]) -> str:
    data = [line for line in lines[len(lines) // 2 :] if re.search(r"\d", line)]
    if all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in data) and any("," not in line for line in lines[:1] + data):
        has_two_names = any(re.fullmatch(r"[^,]*[^\d,][^,]*,[^,]*[^\d,][^,]*", line) for line in lines)
        return "," if has_two_names else ";"  # one column with decimal commas
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in data]
    return next((s for s in SEPARATORS if 2 * sum(s in line for line in unquoted) > len(data)), ";")


def _headed_rows(path: Path, rows: list[Row]) -> tuple[list[Row], list[str], list[str]]:
    """The rows of values, the columns' names, and their units."""
    counts = [_numbers_in(cells) for _, cells in rows[len(rows) // 2 :]]
    if not any(counts):
        raise InputError(f"{path}: it holds no rows of numbers that could be told apart; save it as plain CSV")
    first = _first_row_of_numbers(rows, max(counts))
    width = mode(len(cells) for _, cells in rows[first:])
    above = [cells for _, cells in rows[:first]]
    units: list[str] = []
    if len(above) > 1 and _is_header(above[-2], width) and _is_units(above[-1]):
        units = above.pop()
    names = next((cells for cells in reversed(above) if _is_header(cells, width)), None)
    if names is None:
        if any(len(cells) > 1 for cells in above):
            raise InputError(
                f"{path}, line {rows[first][0]}: no header above names its {width} values, each differently"
            )
        top = [cell for cell in rows[first][1] if cell]
        if len(top) > 1 and len(top) >= width - 1 and top == list(map(str, range(len(top)))) and first + 1 < len(rows):
            first += 1  # pandas numbers the columns that have no names
        names = [""] * width
    elif names[0] == "#" and len(names) > width:  # NumPy writes its header as a comment
        names = names[1:]
    names = [names[0].removeprefix("# "), *names[1:]]
    return rows[first:], names, (units + [""] * len(names))[: len(names)]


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
    """A title has too few cells, and a row of units may repeat some."""
    return len(cells) >= width and len(set(cells[:width])) == width and (width == 1 or any(cells[1:]))


def _is_units(cells: list[str]) -> bool:
    return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in cells) > len(cells)
