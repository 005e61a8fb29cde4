"""Audacity's label files: a start in seconds, an end and a text on each line, in a .txt beside the recording."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from host.records.errors import InputError

MAX_FILE_BYTES = 16 << 20
TIME = r'"?(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)"?'
LINE = re.compile(rf"{TIME}[\t; ]+{TIME}(?:[\t; ]+(.*))?", re.IGNORECASE)
LINE_WITH_COMMAS = re.compile(r"(\d+(?:\.\d*)?), *(\d+(?:\.\d*)?), *([^\d\t].*)")
TIME_IN_A_CELL = re.compile(r'(^|[\t;])"?-?\d+[.,:]\d')


@dataclass(frozen=True, kw_only=True)
class Mark:
    start_s: float
    end_s: float
    text: str
    place: str  # its file and line


def label_file(recording: Path) -> Path | None:
    for stem in (recording.stem, recording.name):
        for suffix in (".txt", ".TXT"):
            if (path := recording.with_name(stem + suffix)).is_file() and path != recording:
                return path
    return None


def read_marks(path: Path) -> list[Mark]:
    """None at all in text of another sort, such as a transcript. Lines above the first label are titles."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: it is not UTF-8 text; save it again as UTF-8") from error
    marks: list[Mark] = []
    for number, line in enumerate(lines, start=1):
        line = unicodedata.normalize("NFKC", line).strip("\t;, ")
        if not line or line.startswith("\\"):  # such a line gives the frequencies of the label above it
            continue
        place = f"{path}, line {number}"
        match = LINE_WITH_COMMAS.fullmatch(line) or LINE.fullmatch(line)
        if match is None:
            if marks or TIME_IN_A_CELL.search(line):
                raise InputError(f"{place}: a label needs a start and an end in seconds, and then its text")
            continue
        start_s, end_s = (float(match[group].replace(",", ".")) for group in (1, 2))
        if end_s < start_s:
            raise InputError(f"{place}: the label ends before it starts")
        marks.append(Mark(start_s=start_s, end_s=end_s, text=(match[3] or "").strip('" '), place=place))
    return marks
