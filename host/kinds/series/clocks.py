"""Tells clocks and counters from signals by how they move, and takes the sample rate from them."""

import re
from dataclasses import dataclass

import numpy as np

from host.kinds.series.sheet import Column, name_key

MIN_TELLING_ROWS, MIN_TICKS = 8, 3
MAX_BACKWARD_SHARE = 0.02  # a clock may start again, and a counter may overflow
REGULAR_SHARE = 0.8
MAX_STEP_IN_STEPS = 10  # a longer one is a pause in the recording
RATE_TOLERANCE = 0.02
UNIX_TIMES_S = (9e8, 4e9)
SPREADSHEET_DAYS, MAX_DAY_STEP = (35_000, 60_000), 0.001
MILLISECOND_STEPS = (2, 500)  # in seconds or in microseconds, few loggers would step so
# A name never makes a clock. It only tells a time from a counter, and gives the unit.
TIME_WORD = re.compile(r"t|ts|\w*time(stamp)?s?|time\w+|elapsed|epoch|clock|zeit\w*|temps|tiempo|tempo|tijd|date")
UNITS_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    "days": 86_400.0,
}


@dataclass(frozen=True, kw_only=True)
class Clock:
    name: str
    is_time: bool  # or else perhaps a mere counter
    is_regular: bool
    runs_backwards: bool
    step: float | None  # from row to row, in its own unit
    unit_s: float | None

    @property
    def rate_hz(self) -> float | None:
        return 1 / (self.step * self.unit_s) if self.step and self.unit_s else None


def stands_still(column: Column) -> bool:
    return bool(np.all(column.values == column.values[0]))


def as_clock(column: Column) -> Clock | None:
    if column.words is not None or column.problem:
        return None
    steps = np.diff(column.values.astype(float))
    forward, backward = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if not forward + backward:
        return None
    runs_backwards = backward > forward
    steps = -steps if runs_backwards else steps
    is_time = _claims_time(column)
    is_regular = _ticks_regularly(steps)
    setbacks = steps[steps < 0]
    if len(setbacks):
        is_long = -setbacks.max() > MAX_STEP_IN_STEPS * np.median(steps[steps > 0])
        restarts = is_long and len(setbacks) <= max(1, MAX_BACKWARD_SHARE * len(steps))
        if not (_wraps(steps) or (restarts and (column.is_time or is_regular))):
            return None
    elif not is_time:
        only_counts_up = not runs_backwards and np.median(steps) > 0
        if len(column.values) < MIN_TELLING_ROWS or not (only_counts_up or is_regular):
            return None
    step = _mean_step(steps)
    unit_s = _unit_s(column, step) if is_time and step else None
    return Clock(
        name=column.name,
        is_time=is_time,
        is_regular=is_regular,
        runs_backwards=runs_backwards,
        step=step,
        unit_s=unit_s,
    )


def is_disordered_time(column: Column) -> bool:
    """For a column that is no clock: whether it would be one if the rows were sorted."""
    if column.words is not None or column.problem or stands_still(column):
        return False
    if column.is_time or _unix_unit_s(column):
        return True
    if not {"time", "timestamp"} & set(column.key.split()) or len(column.values) < MIN_TELLING_ROWS:
        return False
    gaps = np.diff(np.unique(column.values).astype(float))
    return len(gaps) >= MIN_TELLING_ROWS and _are_alike(gaps) and 2 * len(gaps) >= len(column.values) - 2


def same_rate(first_hz: float, second_hz: float) -> bool:
    return abs(first_hz / second_hz - 1) <= RATE_TOLERANCE


def round_rate(rate_hz: float) -> float:
    """49.9 Hz is a logger that is meant to run at 50, and 62.5 Hz is meant as it is."""
    if abs(rate_hz - round(rate_hz)) <= min(0.3, 0.01 * rate_hz):
        return round(rate_hz)
    return float(f"{rate_hz:.3g}")


def resampled(values: np.ndarray, from_hz: float, to_hz: float) -> np.ndarray:
    """The rows that the same sensor would have given at another rate."""
    if same_rate(from_hz, to_hz):
        return values
    places = np.arange(max(1, round(len(values) * to_hz / from_hz))) * (from_hz / to_hz)
    result = np.empty((len(places), values.shape[1]), np.float32)
    for index, column in enumerate(values.T):
        result[:, index] = np.interp(places, np.arange(len(values)), column)
    return result


def _name_words(column: Column) -> list[str]:
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{column.name} {column.unit}")).split()


def _claims_time(column: Column) -> bool:
    words = _name_words(column)
    is_unit = len(words) == 1 and words[0] in UNITS_S and words[0] != "days"  # a table may be sorted by an age
    is_named = any(map(TIME_WORD.fullmatch, words)) or is_unit
    is_temperature = "T" in re.split(r"[\W_]+", column.name) and not UNITS_S.keys() & set(words)
    return column.is_time or (is_named and not is_temperature) or _unix_unit_s(column) is not None


def _unix_unit_s(column: Column) -> float | None:
    least, greatest = float(column.values.min()), float(column.values.max())
    for unit_s in (1, 1e-3, 1e-6, 1e-9):
        if UNIX_TIMES_S[0] < least * unit_s and greatest * unit_s < min(UNIX_TIMES_S[1], 1.1 * least * unit_s):
            return unit_s
    return None


def _unit_s(column: Column, step: float) -> float | None:
    if column.is_time:
        return 1.0
    if stated := [UNITS_S[word] for word in _name_words(column) if word in UNITS_S]:
        return stated[-1]
    if unix_unit_s := _unix_unit_s(column):
        return unix_unit_s
    if step < MAX_DAY_STEP and SPREADSHEET_DAYS[0] < column.values[0] < SPREADSHEET_DAYS[1]:
        return None  # seconds, or a spreadsheet's count of days
    if step < 1 and np.any(column.values != np.rint(column.values)):
        return 1.0
    return 1e-3 if MILLISECOND_STEPS[0] <= step <= MILLISECOND_STEPS[1] else None


def _are_alike(sizes: np.ndarray) -> bool:
    return bool(np.mean(np.abs(sizes / np.median(sizes) - 1) <= 0.25) >= REGULAR_SHARE)


def _ticks_regularly(steps: np.ndarray) -> bool:
    ticks = np.flatnonzero(steps > 0)
    if len(ticks) < MIN_TICKS:
        return False
    spacings = np.diff(ticks)
    ticks_throughout = max(ticks[0], len(steps) - 1 - ticks[-1]) <= 2 * spacings.max()
    return ticks_throughout and _are_alike(steps[ticks]) and _are_alike(spacings)


def _wraps(steps: np.ndarray) -> bool:
    """A counter that starts again at a limit moves by one whole step, or else falls back through its range."""
    usual, setbacks = np.median(steps), steps[steps < 0]
    is_even = usual >= 1 and usual == round(usual) and np.mean(steps[steps >= 0] == usual) >= 0.95
    if not is_even or len(steps) < MIN_TELLING_ROWS or setbacks.max() >= -usual:
        return False
    return bool(np.ptp(np.cumsum(steps)) <= -setbacks.min()) and _are_alike(setbacks)


def _mean_step(steps: np.ndarray) -> float | None:
    """A coarse clock counts only from its first tick to its last."""
    ticks = np.flatnonzero(steps > 0)
    if len(ticks) < 2:
        return None
    between = steps[ticks[0] + 1 : ticks[-1] + 1]
    running = between[(between >= 0) & (between <= MAX_STEP_IN_STEPS * np.quantile(steps[ticks], 0.9, method="lower"))]
    return float(running.mean()) if running.any() else None
