"""Reads the columns of one text file, however it was saved."""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from host.kinds.series.cells import Cells, Numbers, Words, question_marks, sort_of
from host.kinds.series.layout import NUMBER, Layout, Line, filled_lines, find_layout
from host.kinds.series.sheet import LABEL_NAME, PERSON_NAME, Sheet, name_key, require_small
from host.records.errors import InputError

BLOCK_CELLS = 200_000  # a whole file of Python's strings would take ten times its size
COMPARED_LINES = 20
# A spreadsheet's #N/A or #DIV/0! starts no comment.
REMARK = re.compile(
    r'#(?!n/a|[\w/]+[!?]|#+[\t;,])|//|"?(grand )?(totals?|sum|mean|average):?"?([\t;|, ]|$)', re.IGNORECASE
)


def read_csv(path: Path, label: str | None = None) -> Sheet:
    """Classes and people are words, even if they are written as numbers. `label` names one more such column."""
    require_small(path)
    layout = find_layout(path)
    columns = [_empty_column(layout, index, label) for index in range(len(layout.names))]
    left_out = [f"{path}, line {layout.cut_line}, which is cut off"] if layout.cut_line else []
    lines = _value_lines(layout, left_out)
    has_rows = False
    while block := list(islice(lines, max(1, BLOCK_CELLS // len(columns)))):
        has_rows = True
        numbers = [number for number, _ in block]
        for column, cells in zip(columns, _split(layout, block), strict=True):
            column.add(cells, numbers)
    if not has_rows:
        raise InputError(f"{path}: it holds no rows of numbers")
    question_marks([column for column in columns if isinstance(column, Numbers)], layout.separator)
    return Sheet(path=path, columns=[column.column() for column in columns], left_out=left_out)


def _empty_column(layout: Layout, index: int, label: str | None) -> Cells:
    name = layout.names[index]
    key = name_key(name)
    sort: type[Cells] = Words
    if not (PERSON_NAME.fullmatch(key) or (label and key == name_key(label))):
        sort = sort_of([cells[index] for _, cells in layout.first_rows if index < len(cells)])
    return sort(layout.path, name, layout.units[index])


def label_name(path: Path) -> str | None:
    """The column that the header calls a label, class or activity."""
    return next((name for name in find_layout(path).names if LABEL_NAME.fullmatch(name_key(name))), None)


def _value_lines(layout: Layout, left_out: list[str]) -> Iterator[Line]:
    """As plain CSV. Each is held back until the next has come, as the last may be cut off."""
    latest: deque[Line] = deque(maxlen=COMPARED_LINES)
    first_line, is_ended = layout.first_rows[0][0], True
    for number, text in filled_lines(layout.path):
        if number < first_line:
            continue
        if text.strip() in layout.headings or REMARK.match(text):
            left_out.append(f"{layout.path}, line {number}, which is a heading, a comment or a total")
            continue
        if latest:
            yield latest[-1]
        latest.append((number, layout.plain(number, text)))
        is_ended = text.endswith("\n")
    if len(latest) > 1 and _is_cut([layout.cells(text) for _, text in latest], is_ended=is_ended):
        left_out.append(f"{layout.path}, line {latest[-1][0]}, which is cut off")
    elif latest:
        yield latest[-1]


def _is_cut(rows: list[list[str]], *, is_ended: bool) -> bool:
    """Whether the last row stops short of where the others do."""
    *others, last = rows
    if len(last) < min(map(len, others)):
        return True
    if is_ended or not last or not all(others):
        return False
    ends = [cells[-1] for cells in others]
    if not NUMBER.fullmatch(ends[-1]):
        return ends[-1] != last[-1] and ends[-1].startswith(last[-1])
    decimals = set(map(_decimals, ends))
    is_shorter = len(rows) == COMPARED_LINES and len(decimals) == 1 and _decimals(last[-1]) < min(decimals)
    return is_shorter or last[-1] in ("-", "+")


def _decimals(cell: str) -> int:
    return len(cell.replace(",", ".").partition(".")[2])


def _split(layout: Layout, block: Sequence[Line]) -> list[list[str]]:
    """The cells of each column."""
    import pandas  # it takes long to load, and only tables need it

    width = len(layout.names)
    ruler = layout.separator.join("0" * width)  # pandas takes the number of columns from the first line
    text = io.StringIO("\n".join([ruler, *(line for _, line in block), ""]))
    try:
        frame = pandas.read_csv(
            text,
            sep=layout.separator,
            header=None,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pandas.errors.ParserError as error:
        raise _misfit(layout, block) from error
    if len(frame) != 1 + len(block):
        raise _misfit(layout, block)
    return frame.to_numpy()[1:].T.tolist()


def _misfit(layout: Layout, block: Sequence[Line]) -> InputError:
    for number, line in block:
        if (count := len(layout.cells(line))) > len(layout.names):
            return InputError(
                f"{layout.path}, line {number}: it has {count} values, and the file has {len(layout.names)}"
            )
        if line.count('"') % 2:
            return InputError(f"{layout.path}, line {number}: a quotation mark is not closed on that line")
    return InputError(f"{layout.path}: a row from line {block[0][0]} on has more cells than the header")
