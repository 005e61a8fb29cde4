"""From a PPK2's bytes to currents, a piece at a time."""

from typing import NamedTuple

import numpy as np

from host.power.calibration import RANGES, Calibration
from host.power.samples import SampleFinder

FAST_WEIGHT, SLOW_WEIGHT = 0.18, 0.06
REPLACED_SAMPLES, IGNORED_SAMPLES = 3, 2
MEMORY_SAMPLES = 512  # the slow average has forgotten all but a trillionth by then


class Readings(NamedTuple):
    amperes: np.ndarray
    ranges: np.ndarray
    markers: np.ndarray
    lost_before: np.ndarray


def _running_average(readings: np.ndarray, weight: float) -> np.ndarray:
    """Exponential. Each pass doubles how far it looks back, which spares `bench` the import of scipy.signal."""
    average, reach = weight * readings, 1
    while reach < MEMORY_SAMPLES:
        average[reach:] += (1 - weight) ** reach * average[:-reach]
        reach *= 2
    return average


class SpikeFilter:
    """Nordic's filter: the readings just after a change of range are replaced by a running average."""

    def __init__(self) -> None:
        self._history = np.zeros(0)
        self._recent_ranges = np.zeros(0, np.int64)

    def apply(self, amperes: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        if not len(amperes):
            return amperes
        if not len(self._history):
            self._history = np.full(MEMORY_SAMPLES, amperes[0])
            self._recent_ranges = np.full(REPLACED_SAMPLES, ranges[0])
        known = np.concatenate([self._recent_ranges, ranges])
        differs = [known[REPLACED_SAMPLES - age :][: len(ranges)] != ranges for age in range(1, REPLACED_SAMPLES + 1)]
        in_top_range = ranges == RANGES - 1
        counted = ~(in_top_range & np.logical_or.reduce(differs[:IGNORED_SAMPLES]))
        readings = np.concatenate([self._history, amperes[counted]])
        result = amperes.copy()
        replaced = np.flatnonzero(np.logical_or.reduce(differs))
        if len(replaced):
            newest = MEMORY_SAMPLES - 1 + np.cumsum(counted)[replaced]
            fast, slow = (_running_average(readings, weight)[newest] for weight in (FAST_WEIGHT, SLOW_WEIGHT))
            result[replaced] = np.where(in_top_range[replaced], slow, fast)
        self._history, self._recent_ranges = readings[-MEMORY_SAMPLES:], known[-REPLACED_SAMPLES:]
        return result


class Decoder:
    def __init__(self, calibration: Calibration, millivolts: int) -> None:
        self._calibration, self._millivolts = calibration, millivolts
        self._finder, self._filter = SampleFinder(), SpikeFilter()

    def feed(self, received: bytes, *, is_last: bool = False) -> Readings:
        samples = self._finder.feed(received, is_last=is_last)
        amperes = self._calibration.amperes(samples.codes, samples.ranges, self._millivolts)
        filtered = self._filter.apply(amperes, samples.ranges)
        return Readings(filtered, samples.ranges, samples.markers, samples.lost_before)
