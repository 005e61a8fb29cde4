"""Sensor recordings at one rate, and how their rows become windows."""

import hashlib
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median_high, mode

import numpy as np

from host.data.dataset import Form
from host.data.options import DataOptions
from host.data.reading import ArrayReader, Files, Reader, value_ranges
from host.kinds.series import edge_impulse
from host.kinds.series.clocks import MIN_TELLING_ROWS, resampled, round_rate, same_rate
from host.kinds.series.csv_table import read_csv
from host.kinds.series.layout import NUMBER, find_layout
from host.kinds.series.sheet import Sheet
from host.kinds.series.signals import Recording, find_signals
from host.records.errors import InputError, unreadable_files
from host.records.wording import counted

DEFAULT_WINDOW, MAX_WHOLE_ROWS = 128, 256
WINDOWS_PER_ROW = {"train": 4, "validation": 2, "test": 2}
MAX_VALUES = 500_000_000
MAX_RATE_RATIO = 20
MAX_UNITLESS_STEP_RATIO = 1.2
PROBED_BYTES, LIKE_ROWS_SHARE = 4096, 0.8
DIGESTED_ROWS = 65_536
NAME_THE_UNIT = "put its unit into its name, as in 'time (ms)'"


def read_sheet(path: Path, label: str | None = None) -> Sheet:
    return edge_impulse.read_sample(path) if path.suffix.lower() in edge_impulse.SUFFIXES else read_csv(path, label)


def holds_rows(path: Path) -> bool:
    """Whether a file that may as well be a note is a recording."""
    if path.suffix.lower() in edge_impulse.SUFFIXES:
        with path.open("rb") as file:
            return b'"payload"' in file.read(PROBED_BYTES)
    try:
        layout = find_layout(path)
    except InputError:
        return False
    counts = [sum(bool(NUMBER.fullmatch(cell)) for cell in cells) for _, cells in layout.first_rows]
    usual = mode(counts)
    return usual > 0 and counts.count(usual) >= max(MIN_TELLING_ROWS, LIKE_ROWS_SHARE * len(counts))


def read_sheets(paths: Sequence[Path], label: str | None = None) -> dict[str, Sheet]:
    sheets, failures, size = {}, [], 0
    for path in paths:
        try:
            sheet = sheets[str(path)] = read_sheet(path, label)
        except InputError as error:
            failures.append(str(error))
        else:
            size += len(sheet) * len(sheet.columns)
            if size > MAX_VALUES:
                raise InputError(f"the sensor files hold more than the limit of {MAX_VALUES:,} values")
    if failures:
        raise unreadable_files(failures)
    return sheets


def left_out_notes(sheets: Mapping[str, Sheet]) -> list[str]:
    by_file = {sheet.path: sheet.left_out for sheet in sheets.values()}
    lines = [line for left_out in by_file.values() for line in left_out]
    finding = counted(len(lines), "line is left out:", "lines are left out, such as")
    return [f"{finding} {lines[0]}"] if lines else []


def series_files(sheets: Mapping[str, Sheet], tests: Container[str], options: DataOptions) -> Files:
    reader = SeriesReader(sheets, options, tests)
    digests = [reader.digest(name) for name in sheets]
    return Files(reader=reader, digests=digests, people=[sheet.person for sheet in sheets.values()])


def window_form(rows: int, width: int, columns: tuple[str, ...] | None = None, rate_hz: float | None = None) -> Form:
    return Form(kind="series", dtype="float32", shape=(rows, width), columns=columns, row_rate_hz=rate_hz)


class SeriesReader(Reader):
    def __init__(self, sheets: Mapping[str, Sheet], options: DataOptions, tests: Container[str] = ()) -> None:
        signals = find_signals(sheets, options)
        recordings = signals.recordings
        shaping = [name for name in sheets if name not in tests] or list(sheets)
        rate_hz = options.model_form.row_rate_hz if options.model_form else None
        rate_hz = rate_hz or _usual_rate_hz([recordings[name] for name in shaping])
        self._values = {name: _at_rate(name, recording, rate_hz) for name, recording in recordings.items()}
        self._notes = [*signals.notes, *left_out_notes(sheets), *_time_notes(recordings, rate_hz)]
        self._own_rates_hz = {
            name: round_rate(each.clock.rate_hz or 0) if each.clock else 0 for name, each in recordings.items()
        }
        self.roles = signals.roles
        self._by_name = signals.by_name
        rows = _window_rows([len(self._values[name]) for name in shaping], options)
        self.form = window_form(rows, self._values[shaping[0]].shape[1], signals.names, rate_hz)

    @property
    def notes(self) -> list[str]:
        if short := sum(len(values) < self.form.shape[0] for values in self._values.values()):
            return [
                *self._notes,
                counted(
                    short,
                    "recording is shorter than a window, and repeats its last row",
                    "recordings are shorter than a window, and repeat their last row",
                ),
            ]
        return self._notes

    def ranges(self) -> np.ndarray:
        return value_ranges(list(self._values.values()))

    def traits(self, name: str) -> dict[str, float]:
        return {"length": len(self._values[name]), "sample rate": self._own_rates_hz[name]}

    def digest(self, name: str) -> bytes:
        digest, values = hashlib.sha256(), self._values[name]
        for start in range(0, len(values), DIGESTED_ROWS):
            block = values[start : start + DIGESTED_ROWS, self._by_name]
            digest.update((block + 0).tobytes())  # without negative zeros
        return digest.digest()

    def examples(self, name: str, part: str) -> np.ndarray:
        return cut_windows(self._values[name], self.form.shape[0], part)

    def blocks(self, name: str, rate_hz: int) -> Iterator[np.ndarray]:
        own_hz = self.form.row_rate_hz or rate_hz
        _require_near(name, own_hz, rate_hz)
        yield resampled(self._values[name], own_hz, rate_hz)


def _usual_rate_hz(recordings: list[Recording]) -> float | None:
    rates_hz = [each.clock.rate_hz for each in recordings if each.clock and each.clock.rate_hz]
    return round_rate(median_high(rates_hz)) if rates_hz else None


def _at_rate(name: str, recording: Recording, rate_hz: float | None) -> np.ndarray:
    if not (rate_hz and recording.clock and recording.clock.rate_hz):
        return recording.values
    _require_near(name, recording.clock.rate_hz, rate_hz)
    return resampled(recording.values, recording.clock.rate_hz, rate_hz)


def _require_near(name: str, own_hz: float, wanted_hz: float) -> None:
    if not 1 / MAX_RATE_RATIO <= own_hz / wanted_hz <= MAX_RATE_RATIO:
        raise InputError(
            f"{name}: its time stamps give {own_hz:.3g} rows a second, which is too far from the {wanted_hz:g} that "
            f"are needed; if they are misread, {NAME_THE_UNIT}"
        )


def _time_notes(recordings: Mapping[str, Recording], rate_hz: float | None) -> list[str]:
    """Raises an InputError where rates differ, and cannot be made alike."""
    clocks = {name: each.clock for name, each in recordings.items() if each.clock and each.clock.is_time}
    rates_hz = [clock.rate_hz for clock in clocks.values() if clock.rate_hz]
    notes = []
    if backwards := sum(clock.runs_backwards for clock in clocks.values()):
        notes.append(
            counted(
                backwards,
                "recording has its newest row first, and is turned round",
                "recordings have their newest row first, and are turned round",
            )
        )
    if unitless := sorted((clock.step, name) for name, clock in clocks.items() if clock.step and not clock.unit_s):
        (least, first), (greatest, last) = unitless[0], unitless[-1]
        if greatest > MAX_UNITLESS_STEP_RATIO * least:
            raise InputError(
                f"the time moves by {least:.4g} a row in {first}, and by {greatest:.4g} in {last}. "
                f"To have them resampled to one rate, {NAME_THE_UNIT}"
            )
        notes.append(f"the column {clocks[first].name!r} gives no sample rate; for that, {NAME_THE_UNIT}")
    if rate_hz and rates_hz:
        notes.append(f"the rows are read at {rate_hz:g} Hz, going by their time stamps")
        if others := [round_rate(own_hz) for own_hz in rates_hz if not same_rate(own_hz, rate_hz)]:
            span = " to ".join(f"{own_hz:g}" for own_hz in sorted({min(others), max(others)}))
            finding = counted(len(others), f"recording at {span} Hz is", f"recordings at {span} Hz are")
            notes.append(f"{finding} resampled to {rate_hz:g} Hz")
    if rate_hz and (untimed := len(recordings) - len(rates_hz)):
        finding = counted(
            untimed, "recording does not give its rate, and is", "recordings do not give their rate, and are"
        )
        notes.append(f"{finding} taken to have {rate_hz:g} rows a second")
    return notes


class SeriesArrayReader(ArrayReader):
    def __init__(self, parts: Mapping[str, np.ndarray], options: DataOptions) -> None:
        super().__init__(parts)
        length = self.training.shape[1]
        rows = options.model_form.shape[0] if options.model_form else options.window or length
        self.form = window_form(rows, self.training[0].size // length)

    def ranges(self) -> np.ndarray:
        return self.column_ranges()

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
    if len(values) < window:
        values = np.pad(values, ((0, window - len(values)), (0, 0)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(values, window, axis=0)
    return windows[:: max(1, window // WINDOWS_PER_ROW[part])].swapaxes(1, 2)
