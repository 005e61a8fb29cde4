"""Integrates current between the marker's edges."""

from dataclasses import dataclass

import numpy as np

from host.power.calibration import Calibration
from host.power.decoder import Decoder
from host.power.samples import SAMPLE_RATE_HZ


@dataclass(frozen=True)
class Stretch:
    """A time for which the marker kept its level."""

    start_ms: float
    duration_ms: float
    energy_mj: float
    mean_current_ma: float
    lost_samples: int


class WindowIntegrator:
    """Only stretches with an edge at both ends count. A lost sample is taken to be like the next one."""

    def __init__(self, calibration: Calibration, millivolts: int) -> None:
        self.windows: list[Stretch] = []
        self.gaps: list[Stretch] = []
        self.samples = 0
        self.marker: bool | None = None
        self._decoder, self._volts = Decoder(calibration, millivolts), millivolts / 1000
        self._start_sample: int | None = None
        self._ampere_samples, self._lost = 0.0, 0

    def feed(self, received: bytes, *, is_last: bool = False) -> None:
        amperes, markers, lost = self._decoder.feed(received, is_last=is_last)
        if not len(markers):
            return
        starts = np.union1d([0], np.flatnonzero(markers[1:] != markers[:-1]) + 1)
        sums = (np.add.reduceat(values, starts).tolist() for values in (amperes * (1 + lost), 1 + lost, lost))
        for marker, lost_at_edge, ampere_samples, count, lost_within in zip(
            markers[starts].tolist(), lost[starts].tolist(), *sums, strict=True
        ):
            if self.marker is not None and marker != self.marker:
                self._lost += lost_at_edge  # the edge could be anywhere among them
                self._close_stretch()
            self.marker = marker
            self._ampere_samples += ampere_samples
            self._lost += lost_within
            self.samples += count

    def _close_stretch(self) -> None:
        if self._start_sample is not None:
            count, sample_ms = self.samples - self._start_sample, 1000 / SAMPLE_RATE_HZ
            stretch = Stretch(
                start_ms=self._start_sample * sample_ms,
                duration_ms=count * sample_ms,
                energy_mj=self._ampere_samples * self._volts * sample_ms,
                mean_current_ma=self._ampere_samples / count * 1000,
                lost_samples=self._lost,
            )
            (self.windows if self.marker else self.gaps).append(stretch)
        self._start_sample, self._ampere_samples, self._lost = self.samples, 0.0, 0
