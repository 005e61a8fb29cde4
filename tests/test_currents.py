"""A faulty set-up gives an error that names it, and not an energy."""

from dataclasses import replace
from itertools import cycle

import pytest

from benchmarks.setup_mistakes import KINDS, outcomes
from host.board.client import Runner
from host.board.connection import Board
from host.board.currents import unusual_current
from host.board.specs import board_spec
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import VirtualProfilerPort
from host.measuring import energy
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.power.decoder import Decoder
from host.power.kit import PowerKit
from host.records.errors import HardwareError
from tests.support import small_model

DK = board_spec("nrf52840dk")


class RefreshingPort(VirtualProfilerPort):
    """Asleep, an nRF52 lives on a capacitor, and draws little but a pulse that refills it every 36 ms or so."""

    def observe(self, duration_s, current_ma, marker):
        if current_ma != DK.simulation.asleep_ma:
            return super().observe(duration_s, current_ma, marker)
        phases = cycle([(0.0333, 0.0002), (0.0027, 0.0397)])  # 0.00316 mA on average
        while duration_s > 0:
            phase_s, phase_ma = next(phases)
            super().observe(min(phase_s, duration_s), phase_ma, marker)
            duration_s -= phase_s
        return None


def measured(captures, port=VirtualProfilerPort, thorough=True, **currents):
    machine = VirtualMachine(replace(DK, simulation=replace(DK.simulation, **currents)))
    kit = PowerKit(port(machine))
    kit.power_on("source", 3000)
    board = Board("silicon", DK, Runner(machine), kit)
    model = deploy(small_model(), "compiled", board.runner.identity)
    return kit, measure(board, model, thorough=thorough, on_capture=captures.append)


@pytest.mark.parametrize(
    ("active_ma", "asleep_ma", "cause"),
    [
        (25, 25, "feeds more than the chip"),
        (0.15, 0.003, "something else powers the chip: cut SB40"),
        (4.6, 1.3, "debugger"),
        (1.7, 0.002, "second supply"),
        (2.9, 0, "second supply"),
        (6.3, 0.003, "DC/DC converter is off"),
    ],
)
def test_an_unusual_current_is_refused_with_its_likely_cause(monkeypatch, active_ma, asleep_ma, cause):
    monkeypatch.setattr(energy, "RETRY_SETTLING_S", 0)
    with pytest.raises(HardwareError, match=cause):
        measured([], active_ma=active_ma, asleep_ma=asleep_ma)


def test_the_range_follows_the_voltage_only_behind_a_dcdc_converter():
    assert unusual_current(DK, 3000, running_ma=6.5, idle_ma=0.004)
    assert not unusual_current(DK, 1800, running_ma=6.5, idle_ma=0.004)
    assert not unusual_current(board_spec("nucleo_l4r5zi"), 1800, running_ma=22.5, idle_ma=5)


def test_the_kits_spike_at_a_wake_up_is_in_neither_the_idle_current_nor_a_window():
    captures = []
    kit, result = measured(captures)
    amperes = Decoder(kit.calibration, 3000).feed(captures[0].raw, is_last=True).amperes
    spike_microcoulombs = 10 * amperes[amperes > 0.01].sum() / 2  # two of the five wake-ups
    assert spike_microcoulombs == pytest.approx(3.5, rel=0.1)
    assert max(gap.mean_current_ma for gap in captures[0].integrator.gaps) > 5 * 0.00316
    assert result.idle_current_ma == pytest.approx(0.00316, rel=0.02)
    for window in captures[0].integrator.windows:
        assert window.mean_current_ma == pytest.approx(3.3, rel=0.001)


@pytest.mark.parametrize("thorough", [False, True])
def test_an_idle_current_that_comes_in_slow_pulses_is_not_taken_for_a_second_supply(monkeypatch, thorough):
    monkeypatch.setattr(energy, "RETRY_SETTLING_S", 0)
    _, result = measured([], RefreshingPort, thorough)
    assert result.idle_current_ma == pytest.approx(0.00316, rel=0.15)


def test_no_mistake_that_the_samples_show_gives_a_wrong_energy():
    counts = outcomes(range(40))
    assert not any(counts[kind, "wrong"] for kind in KINDS)
    assert counts["debugger", "refused"] == 8
    assert counts["range-switch spikes", "right"] > 0
