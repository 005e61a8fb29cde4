"""Integrates current between the marker's edges."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from host.power.calibration import RANGES, Calibration
from host.power.decoder import Decoder
from host.power.samples import SAMPLE_RATE_HZ

SAMPLE_MS = 1000 / SAMPLE_RATE_HZ
GAP_MARGIN_SAMPLES = 400  # at each end of a gap, where the chip falls asleep or starts its crystal
SPIKE_SAMPLES = 20  # after a visit to the top range, Nordic's filter lets about 3.5 µC through


@dataclass(frozen=True)
class Stretch:
    """A time for which the marker kept its level."""

    start_ms: float
    duration_ms: float
    energy_mj: float
    mean_current_ma: float
    steady_current_ma: float | None  # without the kit's spikes and a gap's margins; None if that leaves nothing
    lost_samples: int


class _SteadyMean:
    """The mean of a stream of readings, without NaNs and without a margin at each end."""

    def __init__(self, margin_samples: int) -> None:
        self._margin_samples = margin_samples
        self._to_skip = margin_samples
        self._held_back = np.zeros(0)
        self._total_a = 0.0
        self._count = 0

    def add(self, amperes: np.ndarray) -> None:
        readings = np.concatenate([self._held_back, amperes[self._to_skip :]])
        self._to_skip = max(0, self._to_skip - len(amperes))
        released, self._held_back = np.split(readings, [max(0, len(readings) - self._margin_samples)])
        released = released[~np.isnan(released)]
        self._total_a += float(released.sum())
        self._count += len(released)

    def milliamperes(self) -> float | None:
        return 1000 * self._total_a / self._count if self._count else None


class WindowIntegrator:
    """Only stretches with an edge at both ends count. A lost sample is taken to be like the next one."""

    def __init__(self, calibration: Calibration, millivolts: int) -> None:
        self.windows: list[Stretch] = []
        self.gaps: list[Stretch] = []
        self.samples = 0
        self._marker: bool | None = None
        self._decoder = Decoder(calibration, millivolts)
        self._volts = millivolts / 1000
        self._spike_samples_left = 0
        self._open_stretch(start_sample=None, is_window=False)

    @property
    def idle_current_ma(self) -> float | None:
        currents_ma = [gap.steady_current_ma for gap in self.gaps if gap.steady_current_ma is not None]
        return median(currents_ma) if currents_ma else None

    def feed(self, received: bytes, *, is_last: bool = False) -> None:
        amperes, ranges, markers, lost = self._decoder.feed(received, is_last=is_last)
        if not len(markers):
            return
        steady_amperes = self._without_spikes(amperes, ranges)
        edges = np.flatnonzero(markers[1:] != markers[:-1]) + 1
        for start, end in pairwise([0, *edges.tolist(), len(markers)]):
            marker = bool(markers[start])
            if self._marker is not None and marker != self._marker:
                self._lost += int(lost[start])  # the edge could be anywhere among them
                self._close_stretch()
                self._open_stretch(start_sample=self.samples, is_window=marker)
            self._marker = marker
            lost_within = int(lost[start:end].sum())
            self._ampere_samples += float((amperes[start:end] * (1 + lost[start:end])).sum())
            self._steady.add(steady_amperes[start:end])
            self._lost += lost_within
            self.samples += end - start + lost_within

    def _without_spikes(self, amperes: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        """No supported chip draws the 50 mA at which the top range begins."""
        positions = np.arange(len(ranges))
        spike_ends = np.where(ranges == RANGES - 1, positions + SPIKE_SAMPLES, self._spike_samples_left)
        spike_ends = np.maximum.accumulate(spike_ends)
        self._spike_samples_left = max(0, int(spike_ends[-1]) - len(ranges))
        return np.where(positions < spike_ends, np.nan, amperes)

    def _open_stretch(self, start_sample: int | None, is_window: bool) -> None:
        self._start_sample = start_sample
        self._ampere_samples = 0.0
        self._lost = 0
        self._steady = _SteadyMean(0 if is_window else GAP_MARGIN_SAMPLES)

    def _close_stretch(self) -> None:
        if self._start_sample is None:
            return
        count = self.samples - self._start_sample
        stretch = Stretch(
            start_ms=self._start_sample * SAMPLE_MS,
            duration_ms=count * SAMPLE_MS,
            energy_mj=self._ampere_samples * self._volts * SAMPLE_MS,
            mean_current_ma=self._ampere_samples / count * 1000,
            steady_current_ma=self._steady.milliamperes(),
            lost_samples=self._lost,
        )
        if self._marker:
            self.windows.append(stretch)
        else:
            self.gaps.append(stretch)
