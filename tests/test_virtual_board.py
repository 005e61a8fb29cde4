import itertools
import time
from dataclasses import replace
from random import Random

import pytest

from host.board.client import Runner
from host.board.protocol import Command, RestartCause
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.timing import block_cycles, disassemble
from host.measuring.deployment import deploy
from host.measuring.session import measure
from tests.support import small_model


@pytest.mark.parametrize(
    ("code", "cycles"),
    [
        ("4018", 1),  # adds r0, r0, r1
        ("08684a68", 3),  # two loads overlap
        ("08680268", 4),  # unless the second needs the first
        ("04310868", 4),  # an address that was just computed stalls
        ("f0b5", 6),  # push of five registers
        ("0148", 4),  # a literal waits for flash
        ("80ee200a", 14),  # vdiv.f32
    ],
)
def test_timings_follow_the_manual(code, cycles):
    assert block_cycles(disassemble(bytes.fromhex(code)), flash_wait_cycles=2) == cycles


def test_energy_is_the_active_power_times_the_latency(virtual_board):
    result = measure(virtual_board, deploy(small_model(), "compiled", virtual_board.runner.identity))
    assert result.simulated
    assert result.energy_mj == pytest.approx(3.0 * 3.3 * result.latency_ms / 1000, rel=0.03)
    assert result.idle_current_ma < 0.02


def test_flash_has_wait_states_and_ram_has_none(virtual_board):
    models = (deploy(small_model(), "compiled", virtual_board.runner.identity, in_ram=ram) for ram in (False, True))
    from_flash, from_ram = (measure(virtual_board, model, thorough=False).cycles for model in models)
    assert from_ram < 0.98 * from_flash


def test_wear_stays_level_across_resets(virtual_board):
    machine = VirtualMachine(virtual_board.spec)
    runner, uploads, endurance = Runner(machine), 220, 10_000
    for upload in range(uploads):
        runner.upload(bytes(30_000))
        if upload % 7 == 0:
            machine.reset(RestartCause.POWER_ON)
            runner = Runner(machine)
    erases = machine.page_erases.values()
    assert max(erases) - min(erases) <= 1
    assert max(erases) * 100_000 / uploads < endurance


def test_changing_a_30_kb_model_takes_under_two_simulated_seconds(virtual_board):
    machine = VirtualMachine(virtual_board.spec)
    runner, start_s = Runner(machine), machine.elapsed_s
    runner.upload(Random(0).randbytes(30_000))
    assert 1 < machine.elapsed_s - start_s < 1.5


class FlakyLink:
    """Corrupts, drops and repeats bytes in both directions, and sometimes resets the board."""

    def __init__(self, machine):
        self.machine, self.random, self.faults = machine, Random(0), 0
        self.slow_down, self.clock_s = machine.slow_down, machine.clock_s

    def write(self, content):
        if self.random.random() < 0.004:
            self.machine.reset(RestartCause.POWER_ON)
        self.machine.write(self._damage(content))

    def read(self, timeout_s):
        return self._damage(self.machine.read(timeout_s))

    def _damage(self, content):
        if not content or self.random.random() > 0.15:
            return content
        self.faults += 1
        at = self.random.randrange(len(content))
        return (
            content[:at]
            + self.random.choice([b"", self.random.randbytes(1), content[at : at + 1] * 2])
            + content[at + 1 :]
        )


def test_a_reply_that_trickles_in_is_awaited_in_the_links_own_time(virtual_board, monkeypatch):
    class SlowLink(FlakyLink):
        unread = b""

        def _damage(self, content):
            return content

        def read(self, timeout_s):
            self.unread += super().read(timeout_s)
            byte, self.unread = self.unread[:1], self.unread[1:]
            return byte

    link = SlowLink(VirtualMachine(virtual_board.spec))
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)  # a second for each look at the wall clock
    assert Runner(link).identity == virtual_board.runner.identity


def test_a_flaky_link_changes_no_figure(virtual_board):
    link = FlakyLink(VirtualMachine(virtual_board.spec))
    board = replace(virtual_board, runner=Runner(link), kit=None)
    model = deploy(small_model(), "compiled", board.runner.identity)
    expected = measure(virtual_board, model)
    while link.faults < 300:
        result = measure(board, model, thorough=False)
        assert result.ram_bytes == expected.ram_bytes
        assert result.cycles == pytest.approx(expected.cycles, rel=0.01)
    assert board.runner.request(Command.HELLO)[0] == "nrf52840dk"
