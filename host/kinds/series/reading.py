"""Sensor recordings: which columns are signals, and how rows become windows."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode

import numpy as np

from host.data.catalogue import array_digest
from host.data.dataset import Form
from host.data.options import DataOptions
from host.data.reading import ArrayReader, Reader
from host.kinds.series.csv_table import read_table
from host.records.errors import InputError, unreadable_files

DEFAULT_WINDOW, MAX_WHOLE_ROWS = 128, 256
WINDOWS_PER_ROW = {"train": 4, "validation": 2, "test": 2}
MAX_VALUES = 500_000_000
MIN_TELLING_ROWS = 8
SUBJECT_NAME = re.compile(r"(sub|subject|user|person|participant|patient)( ?id)?")
NOT_A_SIGNAL = re.compile(
    rf".*(time|elapsed|epoch).*|date|{SUBJECT_NAME.pattern}|unnamed.*|"
    r"|t|ts|ms|millis|micros|seconds|index|idx|id|sample|row|trial|session|(label|class|activity|target)( ?id)?"
)


@dataclass(frozen=True)
class _Recording:
    names: list[str]  # empty strings in a file without a header
    values: np.ndarray
    is_idle: list[bool]  # whether each column stands still, or only counts up
    subject: str | None
    left_out: list[str]

    @property
    def keys(self) -> list[str]:
        return [_key(name) for name in self.names]

    @property
    def places(self) -> list[str]:
        """What makes a column the same as one of another file."""
        return [key or f"{index + 1} of {len(self.names)}" for index, key in enumerate(self.keys)]

    def only(self, places: set[str]) -> "_Recording":
        kept = [index for index, place in enumerate(self.places) if place in places]
        dropped = [name or place for name, place in zip(self.names, self.places, strict=True) if place not in places]
        if not (kept and dropped):
            return self
        names, values = [self.names[index] for index in kept], self.values[:, kept]
        return replace(self, names=names, values=values, left_out=self.left_out + dropped)


def _key(name: str) -> str:
    return " ".join(re.split(r"[\W_]+", name.casefold())).strip()


def _read(path: Path, chosen: Sequence[str] | None) -> _Recording:
    table = read_table(path)
    names, subject = table.names or [""] * table.width, None
    keys, columns = [_key(name) for name in names], [i for i in range(len(names)) if table.is_numeric(i)]
    if table.names:
        subject = next(
            (table.first_cells(i)[0].casefold() for i, k in enumerate(keys) if SUBJECT_NAME.fullmatch(k)), None
        )
        if missing := [name for name in chosen or () if _key(name) not in keys]:
            raise InputError(f"{path}: it has no column {missing[0]!r}, only {', '.join(names)}")
        signals = [index for index in columns if not NOT_A_SIGNAL.fullmatch(keys[index])]
        columns = [keys.index(_key(name)) for name in chosen] if chosen else signals
    if not columns:
        raise InputError(f"{path}: none of its columns is a signal; name them with --columns")
    values, is_idle = table.numbers(columns), [False] * len(columns)
    if len(values) >= MIN_TELLING_ROWS and not (chosen and table.names):
        steps = np.diff(values, axis=0)
        is_idle = (np.all(steps >= 0, axis=0) & (~steps.any(axis=0) | (np.median(steps, axis=0) > 0))).tolist()
    left_out = [name for index, name in enumerate(names) if name and index not in columns]
    return _Recording([names[index] for index in columns], values.astype(np.float32), is_idle, subject, left_out)


def _read_all(paths: Sequence[Path], chosen: Sequence[str] | None) -> dict[str, _Recording]:
    recordings, failures, size = {}, [], 0
    for path in paths:
        try:
            recording = recordings[str(path)] = _read(path, chosen)
        except InputError as error:
            failures.append(str(error))
        else:
            size += recording.values.size
            if size > MAX_VALUES:
                raise InputError(f"the CSV files hold more than the limit of {MAX_VALUES:,} values")
    if failures:
        raise unreadable_files(failures)
    # Under whatever name, a column that is idle in every file is a clock or a label, and would give the class away.
    judged = [r for r in recordings.values() if len(r.values) >= MIN_TELLING_ROWS] or list(recordings.values())
    signals = {place for r in judged for place, is_idle in zip(r.places, r.is_idle, strict=True) if not is_idle}
    return {name: recording.only(signals) for name, recording in recordings.items()}


def window_form(rows: int, width: int, columns: tuple[str, ...] | None = None) -> Form:
    return Form(kind="series", dtype="float32", shape=(rows, width), columns=columns)


class SeriesReader(Reader):
    def __init__(self, paths: Sequence[Path], options: DataOptions, tests: Container[Path] = ()) -> None:
        recordings = _read_all(paths, options.model_form.columns if options.model_form else options.columns)
        usual = mode(tuple(sorted(recording.keys)) for recording in recordings.values())
        example, first = next(item for item in recordings.items() if tuple(sorted(item[1].keys)) == usual)
        self._values = {name: _in_order(name, r.keys, r.values, first.keys, example) for name, r in recordings.items()}
        self._subjects = {name: recording.subject for name, recording in recordings.items()}
        self._left_out = first.left_out
        shaping = [path for path in paths if path not in tests] or paths
        rows = _window_rows([len(self._values[str(path)]) for path in shaping], options)
        self.form = window_form(rows, len(usual), tuple(first.names) if any(first.names) else None)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._left_out:
            notes.append(f"these columns are not used as signals: {', '.join(self._left_out)}")
        if short := sum(len(values) < self.form.shape[0] for values in self._values.values()):
            notes.append(f"{short} recordings are shorter than a window, and repeat their last row")
        return notes

    def digest(self, path: Path) -> bytes:
        return array_digest(self._values[str(path)] + 0)  # without negative zeros

    def subject(self, path: Path) -> str | None:
        return self._subjects[str(path)]

    def examples(self, name: str, part: str) -> np.ndarray:
        return cut_windows(self._values[name], self.form.shape[0], part)

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        yield self._values[name]


class SeriesArrayReader(ArrayReader):
    def __init__(self, parts: Mapping[str, np.ndarray], options: DataOptions) -> None:
        super().__init__(parts)
        length = self.training.shape[1]
        rows = options.model_form.shape[0] if options.model_form else options.window or length
        self.form = window_form(rows, self.training[0].size // length)

    def convert(self, values: np.ndarray, part: str) -> np.ndarray:
        window, width = self.form.shape
        rows = values.reshape(-1, width).astype(np.float32)
        return rows[None] if len(rows) == window else cut_windows(rows, window, part)

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        yield self.values(name).reshape(-1, self.form.shape[1]).astype(np.float32)


def _window_rows(lengths: list[int], options: DataOptions) -> int:
    """Short recordings, such as gestures, stay whole."""
    if options.model_form:
        return options.model_form.shape[0]
    if options.window and options.window > max(lengths):
        raise InputError(f"a window of {options.window} rows is longer than every recording")
    rows = int(np.quantile(lengths, 0.9, method="higher"))
    return options.window or (rows if rows <= MAX_WHOLE_ROWS else DEFAULT_WINDOW)


def cut_windows(values: np.ndarray, window: int, part: str) -> np.ndarray:
    values = np.pad(values, ((0, max(0, window - len(values))), (0, 0)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(values, window, axis=0)
    return windows[:: max(1, window // WINDOWS_PER_ROW[part])].swapaxes(1, 2)


def _in_order(name: str, keys: list[str], values: np.ndarray, order: list[str], example: str) -> np.ndarray:
    if keys == order or (len(keys) == len(order) and not (any(keys) and any(order))):
        return values
    if sorted(keys) != sorted(order) or len(set(keys)) < len(keys):
        found, wanted = (", ".join(k) if any(k) else len(k) for k in (keys, order))
        raise InputError(f"{name} has other columns ({found}) than {example} ({wanted}); choose some with --columns")
    return values[:, [keys.index(key) for key in order]]
