"""The energy of one inference, accepted only when the power trace, the cycle counter and the board's data agree."""

from dataclasses import dataclass
from functools import partial
from statistics import median

from host.board.client import Runner
from host.board.currents import unusual_current
from host.board.specs import BoardSpec
from host.power.kit import Capture, PowerKit
from host.power.windows import Stretch
from host.records.errors import HardwareError

MIN_WINDOW_MS = 50  # 5,000 samples
COLD_CACHE_MATTERS_MS = 3  # a shorter inference gets noticeably faster when it is repeated
GAP_MS, QUICK_GAP_MS = 200, 20  # a sleeping nRF52 draws its current in pulses, which the quick gap can miss
ATTEMPTS = 3
RETRY_SETTLING_S = 1.2  # a PPK2's stream lags for its first second
CLOCK_TOLERANCE = 0.02  # Nordic's kits use their crystal, but the Nucleo has only an RC oscillator
WINDOW_TOLERANCE = 0.005  # between windows; below the 64 lost samples that the PPK2's counter cannot show
CURRENT_TOLERANCE = 0.03  # between windows
MAX_SPIKE_SHARE = 0.1  # of a window's charge


class _UntrustworthyError(Exception):
    """Another recording may be better."""


@dataclass(frozen=True)
class Energy:
    energy_mj: float  # the median of the windows
    spread_mj: float  # their greatest minus their least
    running_current_ma: float
    idle_current_ma: float
    capture: Capture


def measure_energy(runner: Runner, kit: PowerKit, board: BoardSpec, latency_ms: float, windows: int) -> Energy:
    """`windows` is at least two, so that they check each other and enclose a gap."""
    if latency_ms < COLD_CACHE_MATTERS_MS:
        trial = int(COLD_CACHE_MATTERS_MS // latency_ms) + 1
        latency_ms = 1000 * runner.run(repeats=trial).window_cycles[0] / trial / runner.identity.clock_hz
    repeats = int(1.02 * MIN_WINDOW_MS // latency_ms) + 1
    timeout_ms = int(1.5 * repeats * latency_ms) + 500
    for attempt in range(ATTEMPTS):
        settling_s = RETRY_SETTLING_S if attempt else 0.0
        gap_ms = GAP_MS if attempt or windows > 2 else QUICK_GAP_MS
        run, capture = kit.record(partial(runner.run, windows, repeats, gap_ms, timeout_ms), windows, settling_s)
        counted_ms = [1000 * cycles / runner.identity.clock_hz for cycles in run.window_cycles]
        try:
            _check_pulses(capture.integrator.windows, counted_ms, board)
            return _energy_in(capture, repeats, board, kit.millivolts)
        except _UntrustworthyError as error:
            problem = error
    raise HardwareError(f"no trustworthy energy in {ATTEMPTS} attempts: {problem}")


def _check_pulses(seen: list[Stretch], counted_ms: list[float], board: BoardSpec) -> None:
    wiring = f"check the wires from {board.marker_pin} to D0, and to the logic port's VCC and GND"
    if len(seen) != len(counted_ms):
        raise _UntrustworthyError(f"the PPK2 saw {len(seen)} marker pulses instead of {len(counted_ms)}; {wiring}")
    if any(window.lost_samples for window in seen):
        raise _UntrustworthyError(
            "the PPK2's samples are being lost; plug it into the computer directly, not through a hub"
        )
    ratios = [window.duration_ms / expected for window, expected in zip(seen, counted_ms, strict=True)]
    if abs(median(ratios) - 1) > CLOCK_TOLERANCE or max(ratios) - min(ratios) > WINDOW_TOLERANCE:
        raise _UntrustworthyError(f"the marker pulses do not last as long as the cycle counter says; {wiring}")


def _energy_in(capture: Capture, repeats: int, board: BoardSpec, millivolts: int) -> Energy:
    windows, idle_ma = capture.integrator.windows, capture.integrator.idle_current_ma
    currents_ma = [_steady_current_ma(window) for window in windows]
    running_ma = median(currents_ma)
    if idle_ma is None:
        raise _UntrustworthyError(f"the marker is never low for long; check the wire from {board.marker_pin} to D0")
    if problem := unusual_current(board, millivolts, running_ma, idle_ma):
        raise _UntrustworthyError(problem)
    if max(currents_ma) - min(currents_ma) > CURRENT_TOLERANCE * running_ma:
        raise _UntrustworthyError(
            f"the same work took from {min(currents_ma):.3g} to {max(currents_ma):.3g} mA; check the supply's wires"
        )
    energies_mj = [
        current_ma * millivolts * window.duration_ms / 1e6 / repeats
        for current_ma, window in zip(currents_ma, windows, strict=True)
    ]
    return Energy(median(energies_mj), max(energies_mj) - min(energies_mj), running_ma, idle_ma, capture)


def _steady_current_ma(window: Stretch) -> float:
    steady_ma = window.steady_current_ma
    if steady_ma is None or window.mean_current_ma - steady_ma > MAX_SPIKE_SHARE * abs(window.mean_current_ma):
        raise _UntrustworthyError(
            "the current keeps jumping above 50 mA; look for a short circuit or a loose wire in the supply"
        )
    return steady_ma
