"""The energy of one inference, accepted only when the power trace and the cycle counter agree."""

from dataclasses import dataclass
from functools import partial
from statistics import median

from host.board.client import Runner
from host.power.kit import Capture, PowerKit
from host.records.errors import HardwareError

MIN_WINDOW_MS = 50  # 5,000 samples
COLD_CACHE_MATTERS_MS = 3  # a shorter inference gets noticeably faster when it is repeated
GAP_MS = 20
ATTEMPTS = 3
RETRY_SETTLING_S = 1.2  # a PPK2's stream lags for its first second
CLOCK_TOLERANCE = 0.08  # of the chips' internal oscillators
WINDOW_TOLERANCE = 0.005  # between windows; below the 64 lost samples that the PPK2's counter cannot show
MIN_RUNNING_MA = 0.1


@dataclass(frozen=True)
class Energy:
    energy_mj: float  # the median of the windows
    spread_mj: float  # their greatest minus their least
    idle_current_ma: float
    capture: Capture


def measure_energy(runner: Runner, kit: PowerKit, latency_ms: float, windows: int, marker_pin: str) -> Energy:
    """`windows` is at least two, so that they check each other and enclose a gap."""
    if latency_ms < COLD_CACHE_MATTERS_MS:
        trial = int(COLD_CACHE_MATTERS_MS // latency_ms) + 1
        latency_ms = 1000 * runner.run(repeats=trial).window_cycles[0] / trial / runner.identity.clock_hz
    repeats = int(1.02 * MIN_WINDOW_MS // latency_ms) + 1
    timeout_ms = int(1.5 * repeats * latency_ms) + 500
    for attempt in range(ATTEMPTS):
        settling_s = RETRY_SETTLING_S if attempt else 0.0
        run, capture = kit.record(partial(runner.run, windows, repeats, GAP_MS, timeout_ms), windows, settling_s)
        counted_ms = [1000 * cycles / runner.identity.clock_hz for cycles in run.window_cycles]
        problem = _problem(capture, counted_ms, marker_pin)
        if problem is None:
            energies = [window.energy_mj / repeats for window in capture.integrator.windows]
            idle_ma = median(gap.mean_current_ma for gap in capture.integrator.gaps)
            return Energy(median(energies), max(energies) - min(energies), idle_ma, capture)
    raise HardwareError(f"no trustworthy energy in {ATTEMPTS} attempts: {problem}")


def _problem(capture: Capture, counted_ms: list[float], marker_pin: str) -> str | None:
    seen = capture.integrator.windows
    wiring = f"check the wires from {marker_pin} to D0, and to the logic port's VCC and GND"
    if len(seen) != len(counted_ms):
        return f"the PPK2 saw {len(seen)} marker pulses instead of {len(counted_ms)}; {wiring}"
    if any(window.lost_samples for window in seen):
        return "the PPK2's samples are being lost; plug it into the computer directly, not through a hub"
    ratios = [window.duration_ms / expected for window, expected in zip(seen, counted_ms, strict=True)]
    if abs(median(ratios) - 1) > CLOCK_TOLERANCE or max(ratios) - min(ratios) > WINDOW_TOLERANCE:
        return f"the marker pulses do not last as long as the cycle counter says; {wiring}"
    if min(window.mean_current_ma for window in seen) < MIN_RUNNING_MA:
        return "almost no current flows through the PPK2, so something else powers the chip (docs/hardware.md)"
    return None
