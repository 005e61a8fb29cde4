"""Decides which columns of sensor files are signals, in which order, and which way their time runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from host.data.options import DataOptions
from host.kinds.series.clocks import MIN_TELLING_ROWS, Clock, as_clock, is_disordered_time, stands_still
from host.kinds.series.sheet import LABEL_NAME, Column, Sheet, name_key
from host.records.errors import InputError, unreadable_files

SIGNAL, CLOCK, COUNTER, CONSTANT = "signal", "clock", "counter", "constant"
MARKER = "marker"
TEXT, LABEL, PERSON, UNCHOSEN = "text", "label", "person", "not chosen"
MAX_SENSORS, MAX_NUMBERED_SENSORS = 8, 4
ALTERNATING_SHARE = 0.1
MIN_MARKER_ROWS, MAX_MARKER_VALUES, MAX_MARKER_CHANGE_SHARE = 32, 16, 0.02


@dataclass(frozen=True, kw_only=True)
class Recording:
    values: np.ndarray  # rows by signals, the oldest first
    clock: Clock | None


@dataclass(frozen=True, kw_only=True)
class Signals:
    names: tuple[str, ...] | None
    roles: dict[str, str]  # of every column
    recordings: dict[str, Recording]
    by_name: list[int]  # the signals' places, in an order that moving a file's columns does not change

    @property
    def notes(self) -> list[str]:
        unused = [f"{name} ({role})" for name, role in self.roles.items() if role != SIGNAL]
        return [f"these columns are not used as signals: {', '.join(unused)}"] if unused else []


class _Survey:
    """What each column of one sheet does."""

    def __init__(self, sheet: Sheet, *, in_time: bool) -> None:
        self.sheet, self._in_time = sheet, in_time
        self.clocks = [as_clock(column) for column in sheet.columns]
        if not in_time:  # a table may be sorted by one of its signals
            self.clocks = [clock if clock and (clock.is_time or clock.is_regular) else None for clock in self.clocks]
        self.roles = [self._role(column, clock) for column, clock in zip(sheet.columns, self.clocks, strict=True)]
        count = len(sheet.columns)
        self.titles = [column.name or f"{index + 1} of {count}" for index, column in enumerate(sheet.columns)]
        # What makes a column the same as one of another file.
        self.places = [column.key or title for column, title in zip(sheet.columns, self.titles, strict=True)]

    def _role(self, column: Column, clock: Clock | None) -> str:
        if column is self.sheet.person_column:
            return PERSON
        if LABEL_NAME.fullmatch(column.key):
            return LABEL
        if column.words is not None:
            return TEXT
        if column.is_time or (clock and clock.is_time):
            return CLOCK
        is_index = self.sheet.has_header and not column.name and np.all(column.values % 1 == 0)  # as pandas writes it
        if clock or is_index:
            return COUNTER
        if stands_still(column) and len(self.sheet) >= MIN_TELLING_ROWS:
            return CONSTANT
        return MARKER if self._in_time and _marks_stretches(column) else SIGNAL


def _marks_stretches(column: Column) -> bool:
    """A few small whole numbers that seldom change are a label, a state or a trial's number."""
    values = column.values
    if values.dtype.kind != "i" or len(values) < MIN_MARKER_ROWS:
        return False
    changes = np.count_nonzero(values[1:] != values[:-1])
    is_small = values.min() >= -1 and values.max() < MAX_MARKER_VALUES
    return bool(is_small and changes <= max(2, MAX_MARKER_CHANGE_SHARE * len(values)))


def find_signals(sheets: Mapping[str, Sheet], options: DataOptions, *, in_time: bool = True) -> Signals:
    """Without `in_time`, the rows are examples of their own, and their order means nothing."""
    surveys = {name: _Survey(sheet, in_time=in_time) for name, sheet in sheets.items()}
    lively = _lively_places(list(surveys.values()))
    chosen = {name: _signal_indices(survey, lively, options) for name, survey in surveys.items()}
    keys = {name: [sheets[name].columns[index].key for index in indices] for name, indices in chosen.items()}
    usual = mode(tuple(sorted(each)) for each in keys.values())
    example = next(name for name, each in keys.items() if tuple(sorted(each)) == usual)
    recordings, failures = {}, set()
    for name, survey in surveys.items():
        try:
            if in_time:
                _require_one_sequence(survey, _wanted_names(options))
            order = _order(keys[name], keys[example], survey.sheet, sheets[example])
            recordings[name] = _recording(survey, [chosen[name][place] for place in order], in_time=in_time)
        except InputError as error:
            failures.add(str(error))
    if failures:
        raise unreadable_files(list(failures))
    first = surveys[example]
    roles = {
        title: SIGNAL if index in chosen[example] else UNCHOSEN if role == SIGNAL else role
        for index, (title, role) in enumerate(zip(first.titles, first.roles, strict=True))
    }
    names = tuple(first.sheet.columns[index].name for index in chosen[example])
    known_names = options.model_form.columns if options.model_form else names
    by_name = list(range(len(names)))
    if known_names and len(known_names) == len(names):
        by_name.sort(key=lambda place: name_key(known_names[place]))
    return Signals(names=names if any(names) else None, roles=roles, recordings=recordings, by_name=by_name)


def _lively_places(surveys: list[_Survey]) -> set[str]:
    """A sensor may rest or drift in one file. What does so in all is a clock or a label, and gives the class away."""
    telling = [survey for survey in surveys if len(survey.sheet) >= MIN_TELLING_ROWS] or surveys
    ticking = Counter(
        place for survey in telling for place, clock in zip(survey.places, survey.clocks, strict=True) if clock
    )
    lively = set()
    for survey in telling:
        for column, place, role in zip(survey.sheet.columns, survey.places, survey.roles, strict=True):
            # In a short file, a coarse clock ticks too seldom to be known as one.
            is_clock = 2 * ticking[place] > len(telling) and np.all(column.values[1:] >= column.values[:-1])
            if role == SIGNAL and not is_clock:
                lively.add(place)
    return lively


def _signal_indices(survey: _Survey, lively: set[str], options: DataOptions) -> list[int]:
    sheet, form = survey.sheet, options.model_form
    wanted = _wanted_names(options)
    if wanted and sheet.has_header:
        keys = [column.key for column in sheet.columns]
        return [keys.index(sheet.named(name).key) for name in wanted]
    numeric = [index for index, column in enumerate(sheet.columns) if column.is_numeric]
    moving = [index for index in numeric if survey.places[index] in lively]
    if form and len(moving) < form.shape[-1] == len(numeric):  # in one file, a sensor may well rest
        return numeric
    if not moving:
        raise InputError(
            f"{sheet.path}: none of its columns is a signal, as each is text, hardly changes or only counts; "
            "name the signals with --columns"
        )
    return moving


def _wanted_names(options: DataOptions) -> Sequence[str]:
    return (options.model_form.columns if options.model_form else options.columns) or ()


def _order(keys: list[str], wanted: list[str], sheet: Sheet, example: Sheet) -> Sequence[int]:
    if keys == wanted or (len(keys) == len(wanted) and not (any(keys) and any(wanted))):
        return range(len(keys))
    if sorted(keys) != sorted(wanted) or len(set(keys)) < len(keys):
        has, needs = (", ".join(each) if any(each) else len(each) for each in (keys, wanted))
        raise InputError(
            f"{sheet.path} has other columns ({has}) than {example.path} ({needs}); choose some with --columns"
        )
    return [keys.index(key) for key in wanted]


def _recording(survey: _Survey, indices: list[int], *, in_time: bool) -> Recording:
    sheet = survey.sheet
    values = np.empty((len(sheet), len(indices)), np.float32)
    for place, index in enumerate(indices):
        if not sheet.columns[index].is_numeric:
            raise InputError(f"{sheet.path}: the column {survey.titles[index]!r} does not hold numbers")
        values[:, place] = sheet.columns[index].numbers()
    if not in_time:
        return Recording(values=values, clock=None)
    clocks = [clock for index, clock in enumerate(survey.clocks) if clock and index not in indices]
    clock = max(
        clocks, key=lambda each: (each.rate_hz is not None, each.is_time, not each.runs_backwards), default=None
    )
    if clock and clock.runs_backwards:
        if not clock.is_time:
            raise InputError(
                f"{sheet.path}: the column {clock.name!r} counts down, so the newest row may come first; "
                "if it is the time, call it time, and otherwise remove it or name it in --columns"
            )
        values = values[::-1]
    return Recording(values=values, clock=clock)


def _require_one_sequence(survey: _Survey, wanted_names: Sequence[str]) -> None:
    sheet, wanted = survey.sheet, set(map(name_key, wanted_names))
    for column, clock, title in zip(sheet.columns, survey.clocks, survey.titles, strict=True):
        if column.key in wanted:
            continue
        if _alternates(column):
            raise InputError(
                f"{sheet.path}: the column {title!r} keeps changing between a few values, as if the rows of several "
                "sensors took turns; give each sensor its own columns, or remove that column if it means something else"
            )
        if clock is None and is_disordered_time(column):
            raise InputError(f"{sheet.path}: the times in the column {title!r} are out of order; sort the rows by it")


def _alternates(column: Column) -> bool:
    values = column.values
    if len(values) < 2 * MIN_TELLING_ROWS or column.is_time or stands_still(column):
        return False
    if column.words is not None:
        words = [column.words[place] for place in np.unique(values)]
        is_few = len(words) <= MAX_SENSORS and all(words)
        return is_few and bool(np.mean(values[1:] != values[:-1]) > ALTERNATING_SHARE)
    cycles = range(2, MAX_NUMBERED_SENSORS + 1)
    return values.dtype.kind == "i" and any(np.array_equal(values[rows:], values[:-rows]) for rows in cycles)
