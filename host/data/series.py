"""Sensor recordings: which columns are signals, and how rows become windows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from host.data.catalogue import array_digest
from host.data.csv_table import NUMBER, read_table
from host.data.dataset import Form
from host.data.options import DataOptions
from host.errors import InputError, unreadable_files

DEFAULT_WINDOW, MAX_WHOLE_ROWS = 128, 256
WINDOWS_PER_ROW = {"train": 4, "validation": 2, "test": 2}
MAX_VALUES = 500_000_000
MIN_CLOCK_ROWS = 8
SUBJECT_NAME = re.compile(r"(sub|subject|user|person|participant|patient)( ?id)?")
NOT_A_SIGNAL = re.compile(
    rf"(.* )?(time|timestamp|datetime|date|elapsed|epoch)( .*)?|{SUBJECT_NAME.pattern}|unnamed.*|"
    r"|t|ts|ms|millis|micros|seconds|index|idx|id|sample|row|trial|session|(label|class|activity|target)( ?id)?"
)


@dataclass(frozen=True)
class _Recording:
    names: list[str] | None
    values: np.ndarray
    first_column_rises: bool
    subject: str | None
    left_out: list[str]


def _key(name: str) -> str:
    return " ".join(re.split(r"[\W_]+", name.casefold())).strip()


def _read(path: Path, chosen: Sequence[str] | None) -> _Recording:
    table = read_table(path)
    columns, subject = [i for i in range(len(table.cells)) if table.is_numeric(i)], None
    if table.names:
        keys = [_key(name) for name in table.names]
        subject = next((table.cells[i][0].casefold() for i, k in enumerate(keys) if SUBJECT_NAME.fullmatch(k)), None)
        if missing := [name for name in chosen or () if _key(name) not in keys]:
            raise InputError(f"{path}: it has no column {missing[0]!r}, only {', '.join(table.names)}")
        columns = [keys.index(_key(n)) for n in chosen or ()] or [
            i for i in columns if not NOT_A_SIGNAL.fullmatch(keys[i])
        ]
    if not columns:
        raise InputError(f"{path}: none of its columns is a signal; name them with --columns")
    values = table.numbers(columns)
    steps = np.diff(values[:, 0])
    rises = len(values) >= MIN_CLOCK_ROWS and len(columns) > 1 and bool(np.all(steps >= 0) and np.median(steps) > 0)
    names = table.names and [table.names[i] for i in columns]
    left_out = [name for name in table.names or () if name and name not in (names or ()) and not NUMBER.fullmatch(name)]
    return _Recording(names, values.astype(np.float32), rises and not (chosen and names), subject, left_out)


class SeriesReader:
    source_rate_hz = 0

    def __init__(self, paths: Sequence[Path], options: DataOptions) -> None:
        chosen = options.model_form.columns if options.model_form else options.columns
        self._recordings: dict[str, _Recording] = {}
        failures, size = [], 0
        for path in paths:
            try:
                recording = self._recordings[str(path)] = _read(path, chosen)
            except InputError as error:
                failures.append(str(error))
            else:
                if (size := size + recording.values.size) > MAX_VALUES:
                    raise InputError(f"the CSV files hold more than the limit of {MAX_VALUES:,} values")
        if failures:
            raise unreadable_files(failures)
        recordings = self._recordings.values()
        # A clock under any name rises in every file that has it.
        signals = {_first_key(r) for r in recordings if not r.first_column_rises}
        columns = {name: _columns(r, 0 if _first_key(r) in signals else 1) for name, r in self._recordings.items()}
        usual = Counter(tuple(sorted(keys)) for keys, _ in columns.values()).most_common(1)[0][0]
        example = next(name for name, (keys, _) in columns.items() if tuple(sorted(keys)) == usual)
        order = columns[example][0]
        self._values = {name: _in_order(name, keys, values, order, example) for name, (keys, values) in columns.items()}
        names = self._recordings[example].names
        shape = (self._window(options), len(order))
        self.form = Form("series", shape, columns=tuple(names[-len(order) :]) if names else None)
        self.notes = self._notes(example)

    def digest(self, path: Path) -> bytes:
        return array_digest(self._values[str(path)] + 0)  # without negative zeros

    def subject(self, path: Path) -> str | None:
        return self._recordings[str(path)].subject

    def examples(self, name: str, part: str) -> np.ndarray:
        return cut_windows(self._values[name], self.form.shape[0], part)

    def _window(self, options: DataOptions) -> int:
        """Short recordings, such as gestures, stay whole."""
        if options.model_form:
            return options.model_form.shape[0]
        rows = int(np.quantile([len(values) for values in self._values.values()], 0.9, method="higher"))
        if options.window and options.window > max(map(len, self._values.values())):
            raise InputError(f"a window of {options.window} rows is longer than every recording")
        return options.window or (rows if rows <= MAX_WHOLE_ROWS else DEFAULT_WINDOW)

    def _notes(self, example: str) -> list[str]:
        recording, (window, width) = self._recordings[example], self.form.shape
        left_out = [*recording.left_out]
        if recording.values.shape[1] > width:
            left_out.append(recording.names[0] if recording.names else "the first")
        short = sum(len(values) < window for values in self._values.values())
        notes = [f"these columns are not used as signals: {', '.join(left_out)}"] * bool(left_out)
        return notes + [f"{short} recordings are shorter than a window, and repeat their last row"] * bool(short)


def cut_windows(values: np.ndarray, window: int, part: str) -> np.ndarray:
    values = np.pad(values, ((0, max(0, window - len(values))), (0, 0)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(values, window, axis=0)
    return windows[:: max(1, window // WINDOWS_PER_ROW[part])].swapaxes(1, 2)


def _first_key(recording: _Recording) -> str:
    return _key(recording.names[0]) if recording.names else f"#{recording.values.shape[1]}"


def _columns(recording: _Recording, first: int) -> tuple[list[str], np.ndarray]:
    """Columns without names are all called ''."""
    keys = [_key(name) for name in recording.names or [""] * recording.values.shape[1]]
    return keys[first:], recording.values[:, first:]


def _in_order(name: str, keys: list[str], values: np.ndarray, order: list[str], example: str) -> np.ndarray:
    if keys == order or (len(keys) == len(order) and not (any(keys) and any(order))):
        return values
    if sorted(keys) != sorted(order) or len(set(keys)) < len(keys):
        found, wanted = (", ".join(k) if any(k) else len(k) for k in (keys, order))
        raise InputError(f"{name} has other columns ({found}) than {example} ({wanted}); choose some with --columns")
    return values[:, [keys.index(key) for key in order]]
