"""Foresees a network's cost, from what the board has said of others. It only aims; results are measured."""

from dataclasses import replace

import numpy as np

from host.records.measurement import Measurement
from host.space.traits import Traits

COSTS = ("cycles", "flash_bytes", "ram_bytes")
# How far a measurement, a part of the first guess, and all its parts together may be off, each as a share.
NOISE, DOUBT_IN_PART, DOUBT_IN_ALL = 0.03, 0.4, 1.0
NOMINAL = Measurement(
    board="", engine="", simulated=True, cycles=64_000, latency_ms=1, flash_bytes=1, ram_bytes=1, file_bytes=1
)


class _Factors:
    """One for each part of a cost, by Bayesian regression on relative errors."""

    def __init__(self, parts: int) -> None:
        self._precision = np.linalg.inv(DOUBT_IN_PART**2 * np.eye(parts) + DOUBT_IN_ALL**2)
        self._evidence = self._precision.sum(axis=1)
        self.values = [1.0] * parts

    def learn(self, guesses: list[float], measured: float) -> None:
        row = np.array(guesses) / (measured * NOISE)
        self._precision += np.outer(row, row)
        self._evidence += row / NOISE
        self.values = np.linalg.solve(self._precision, self._evidence).clip(0).tolist()


class CostModel:
    def __init__(self) -> None:
        self._factors: dict[str, _Factors] = {}
        self._last = NOMINAL

    def learn(self, traits: Traits, cost: Measurement) -> None:
        self._last = replace(cost, layers=[], trace=None)
        for name in COSTS:
            guesses = list(getattr(traits, name).values())
            self._factors.setdefault(name, _Factors(len(guesses))).learn(guesses, getattr(cost, name))

    def predict(self, traits: Traits) -> Measurement:
        """Time and energy go with the cycles, and the file's size with the flash."""
        cycles, flash_bytes, ram_bytes = (self._sum(traits, name) for name in COSTS)
        last = self._last
        return replace(
            last,
            cycles=cycles,
            latency_ms=last.latency_ms * cycles / last.cycles,
            energy_mj=last.energy_mj and last.energy_mj * cycles / last.cycles,
            flash_bytes=flash_bytes,
            file_bytes=last.file_bytes * flash_bytes // last.flash_bytes,
            ram_bytes=ram_bytes,
            calls_per_s=traits.calls_per_s,
        )

    def _sum(self, traits: Traits, name: str) -> int:
        guesses = getattr(traits, name).values()
        if name not in self._factors:
            return round(sum(guesses))
        return round(sum(guess * factor for guess, factor in zip(guesses, self._factors[name].values, strict=True)))
