"""A faulty set-up gives an error that names it, and not an energy."""

from dataclasses import replace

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


def measured(captures, **currents):
    machine = VirtualMachine(replace(DK, simulation=replace(DK.simulation, **currents)))
    kit = PowerKit(VirtualProfilerPort(machine))
    kit.power_on("source", 3000)
    board = Board("silicon", DK, Runner(machine), kit)
    return kit, measure(board, deploy(small_model(), "compiled", board.runner.identity), on_capture=captures.append)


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
    assert max(gap.mean_current_ma for gap in captures[0].integrator.gaps) > 0.175
    assert result.idle_current_ma == pytest.approx(0.00316, rel=0.02)
    for window in captures[0].integrator.windows:
        assert window.mean_current_ma == pytest.approx(3.3, rel=0.001)


def test_no_mistake_that_the_samples_show_gives_a_wrong_energy():
    counts = outcomes(range(40))
    assert not any(counts[kind, "wrong"] for kind in KINDS)
    assert counts["debugger", "refused"] == 8
    assert counts["range-switch spikes", "right"] > 0
