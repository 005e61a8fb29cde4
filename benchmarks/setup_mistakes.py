"""What becomes of 200 seeded mistakes in the set-up, on a virtual board and PPK2.

python -m benchmarks.setup_mistakes

It fails if a mistake that the samples can show yields an energy that is more than 3% off.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from random import Random
from unittest.mock import patch

from host.board.client import Runner
from host.board.specs import REFERENCE_BOARD, board_spec
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import SPIKE_MA, SPIKE_SAMPLES, VirtualProfilerPort
from host.measuring import energy
from host.measuring.deployment import deploy
from host.measuring.untrained import reference_model
from host.power.kit import PowerKit
from host.power.samples import SAMPLE_RATE_HZ
from host.records.errors import HardwareError

MISTAKES = 200
TOLERANCE = 0.03
MILLIVOLTS = 3000
KINDS = ("second supply", "debugger", "loose marker", "wrong voltage", "range-switch spikes")
BOARD = board_spec(REFERENCE_BOARD)


@dataclass(frozen=True)
class Mistake:
    """The PPK2 sees `share` of the chip's current, plus `extra_ma`."""

    share: float = 1.0
    extra_ma: float = 0.0
    marker_faults_per_s: float = 0.0
    marker_fault_s: float = 0.0
    spikes_per_s: float = 0.0

    @property
    def looks_like_another_chip(self) -> bool:
        """Every sample is what a sound set-up would give for a chip with other, usual currents."""
        chip = BOARD.simulated_chip()
        running_ma, idle_ma = (self.share * ma + self.extra_ma for ma in (chip.active_ma, chip.asleep_ma))
        is_usual = (
            BOARD.running_ma[0] <= running_ma <= BOARD.running_ma[1] and BOARD.idle_ma[0] <= idle_ma <= BOARD.idle_ma[1]
        )
        return self.share != 1 and is_usual


def draw(kind: str, random: Random) -> Mistake:
    if kind == "second supply":
        # Two sources, each behind a resistance, whose voltages differ by up to 30 mV.
        kit_ohms, other_ohms = random.uniform(1, 10), random.uniform(0.5, 20)
        total_ohms = kit_ohms + other_ohms
        return Mistake(share=other_ohms / total_ohms, extra_ma=random.uniform(-30, 30) / total_ohms)
    if kind == "debugger":
        return Mistake(extra_ma=random.uniform(0.3, 2.0))
    if kind == "loose marker":
        return Mistake(marker_faults_per_s=10 ** random.uniform(0, 2), marker_fault_s=10 ** random.uniform(-5, -1.3))
    if kind == "wrong voltage":
        # In ampere mode, the board gives another voltage than the user says.
        return Mistake(share=MILLIVOLTS / random.choice([1700, 1800, 2500, 3300, 3600]))
    return Mistake(spikes_per_s=10 ** random.uniform(0.5, 2.5))


class MiswiredPort(VirtualProfilerPort):
    mistake = Mistake()
    random = Random(0)
    _marker_fault_left_s = 0.0
    _stuck_marker = False

    def observe(self, duration_s: float, current_ma: float, marker: bool) -> None:
        mistake, random = self.mistake, self.random
        current_ma = max(0.0, mistake.share * current_ma + mistake.extra_ma)
        events_per_s = mistake.marker_faults_per_s + mistake.spikes_per_s
        while duration_s > 0:
            if self._marker_fault_left_s:
                step_s = min(duration_s, self._marker_fault_left_s)
                self._marker_fault_left_s -= step_s
                super().observe(step_s, current_ma, self._stuck_marker)
                duration_s -= step_s
                continue
            step_s = min(duration_s, random.expovariate(events_per_s)) if events_per_s else duration_s
            super().observe(step_s, current_ma, marker)
            duration_s -= step_s
            if duration_s and mistake.spikes_per_s:
                super().observe(SPIKE_SAMPLES / SAMPLE_RATE_HZ, SPIKE_MA, marker)
                duration_s -= SPIKE_SAMPLES / SAMPLE_RATE_HZ
            elif duration_s:
                self._marker_fault_left_s = mistake.marker_fault_s
                self._stuck_marker = random.random() < 0.5


def outcomes(seeds: range) -> Counter[tuple[str, str]]:
    """Counts by kind of mistake, and by "refused", "right", "invisible" or "wrong"."""
    machine = VirtualMachine(BOARD)
    runner, port = Runner(machine), MiswiredPort(machine)
    kit = PowerKit(port)
    kit.power_on("ampere", MILLIVOLTS)
    runner.upload(deploy(reference_model(), "compiled", runner.identity).image)
    runner.load("compiled")
    latency_ms = 1000 * runner.run().window_cycles[0] / BOARD.clock_hz
    true_mj = energy.measure_energy(runner, kit, BOARD, latency_ms, windows=2).energy_mj

    def outcome() -> str:
        try:
            energy_mj = energy.measure_energy(runner, kit, BOARD, latency_ms, windows=2).energy_mj
        except HardwareError:
            return "refused"
        if abs(energy_mj / true_mj - 1) <= TOLERANCE:
            return "right"
        return "invisible" if port.mistake.looks_like_another_chip else "wrong"

    counts: Counter[tuple[str, str]] = Counter()
    # The virtual kit has sent everything by the time a run ends, so there is nothing to wait for.
    with patch.object(energy, "RETRY_SETTLING_S", 0), patch("host.power.kit.ANSWER_TIMEOUT_S", 0.05):
        for seed in seeds:
            kind = KINDS[seed % len(KINDS)]
            port.random = Random(seed)
            port.mistake = draw(kind, port.random)
            counts[kind, outcome()] += 1
    return counts


def main() -> int:
    counts = outcomes(range(MISTAKES))
    for kind in KINDS:
        print(f"{kind}: " + ", ".join(f"{counts[kind, o]} {o}" for o in ("refused", "right", "invisible", "wrong")))
    return 1 if any(counts[kind, "wrong"] for kind in KINDS) else 0


if __name__ == "__main__":
    sys.exit(main())
