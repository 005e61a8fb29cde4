"""The code for real hardware, against the virtual board and PPK2 served on pseudo-terminals."""

import json
import os
import select
import sys
import threading
import time
from types import SimpleNamespace

import cbor2
import numpy as np
import pytest
from serial.tools import list_ports

from host.board import hardware, protocol
from host.board.choice import BoardChoice
from host.board.client import WrongFirmwareError
from host.board.connection import open_board
from host.board.specs import board_spec
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import VirtualProfilerPort
from host.commands import cli
from host.diagnosis.checkup import check_everything
from host.measuring import energy
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.power import kit
from host.records.errors import HardwareError, InputError
from tests.support import assert_refused, command, small_model

tty = pytest.importorskip("tty")
J_LINK, PPK2 = (0x1366, 0x1051), (0x1915, 0xC00A)
COMMAND_BYTES = {0x0C: 2, 0x0D: 3, 0x11: 2}


class Device:
    def __init__(self, usb_id, respond):
        self.near, self.far = os.openpty()
        tty.setraw(self.far)
        os.set_blocking(self.near, False)
        self.port = SimpleNamespace(device=os.ttyname(self.far), vid=usb_id[0], pid=usb_id[1], serial_number="1")
        self.respond, self.is_plugged = respond, True
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        unsent = b""
        while self.is_plugged:
            readable, writable, _ = select.select([self.near], [self.near] * bool(unsent), [], 0.002)
            unsent = unsent[os.write(self.near, unsent) :] if writable else unsent
            if readable or not unsent:
                unsent += self.respond(os.read(self.near, 4096) if readable else b"")
        os.close(self.near)
        os.close(self.far)


class Desk:
    """A kit whose chip is powered by a PPK2. Each has a silent port before the right one."""

    def __init__(self):
        self.machine = VirtualMachine(board_spec("nrf52840dk"))
        self.profiler = VirtualProfilerPort(self.machine)
        self.commands, self.is_powered, self.damage = [], False, lambda samples: samples
        self.answer = self.run_chip
        self.devices = [
            Device(J_LINK, lambda received: b""),
            Device(J_LINK, lambda received: self.answer(received) if received and self.is_powered else b""),
            Device(PPK2, lambda received: b"shell:~$ " * bool(received)),
            Device(PPK2, self.run_profiler),
        ]
        self.profiler.write(b"\x06")  # left sampling by an earlier program

    def run_chip(self, received):
        self.machine.write(received)
        return self.machine.read(0)

    def run_profiler(self, received):
        while received:
            size = COMMAND_BYTES.get(received[0], 1)
            self.commands.append(received[:size])
            self.is_powered |= received[:size] == b"\x0c\x01"
            self.profiler.write(received[:size])
            received = received[size:]
        content = self.profiler.read(0)
        if content.startswith(b"R0"):
            os.write(self.devices[3].near, content[:50])
            time.sleep(0.15)
            return content[50:]
        return self.damage(content) if content else b""


@pytest.fixture
def desk(monkeypatch):
    desk = Desk()
    monkeypatch.setattr(list_ports, "comports", lambda: [device.port for device in desk.devices])
    monkeypatch.setattr(energy, "RETRY_SETTLING_S", 0.05)
    monkeypatch.setattr(hardware, "BOOT_S", 0)
    monkeypatch.setattr(kit, "ANSWER_TIMEOUT_S", 1.0)
    yield desk
    for device in desk.devices:
        device.is_plugged = False
        device.thread.join()


def explicit(desk, **changes):
    return BoardChoice(desk.devices[1].port.device, desk.devices[3].port.device, **changes)


def measured(board):
    return measure(board, deploy(small_model(), "compiled", board.runner.identity))


def test_auto_finds_both_on_the_right_ports_and_powers_the_chip_first(desk, virtual_board):
    with open_board(BoardChoice()) as board:
        result = measured(board)
    assert (board.port, result.simulated, result.matches_reference) == (desk.devices[1].port.device, False, True)
    assert result.energy_mj == pytest.approx(measured(virtual_board).energy_mj, rel=0.005)
    assert desk.commands.index(b"\x0d\x0b\xb8") < desk.commands.index(b"\x11\x02") < desk.commands.index(b"\x0c\x01")


def test_ampere_mode(desk):
    with open_board(explicit(desk, ppk2_mode="ampere", millivolts=1800)):
        assert {b"\x11\x01", b"\x0d\x07\x08"} <= set(desk.commands) and b"\x11\x02" not in desk.commands


def test_too_high_a_voltage_never_reaches_the_kit(desk):
    with pytest.raises(InputError, match="1700 to 3600 mV"), open_board(BoardChoice(millivolts=5000)):
        pass
    assert not desk.commands


def test_a_silent_board_is_an_error_and_not_a_reason_to_simulate(desk):
    with pytest.raises(HardwareError, match="west flash"), open_board(BoardChoice(ppk2="none")):
        pass


def test_firmware_of_another_version_is_named(desk):
    desk.answer = lambda received: protocol.frame(cbor2.dumps([7, 0, 2]))
    with pytest.raises(WrongFirmwareError, match="protocol 7"), open_board(explicit(desk)):
        pass


def test_a_probe_that_damages_long_packets_is_fed_short_ones(desk):
    desk.answer = lambda received: desk.run_chip(received[:60] + received[61:] if len(received) > 700 else received)
    with open_board(explicit(desk)) as board:
        assert measured(board).matches_reference


def rewritten(change):
    return lambda samples: change(np.frombuffer(samples, "<u4")).astype("<u4").tobytes()


def test_one_loss_of_samples_costs_a_retry(desk):
    with open_board(explicit(desk)) as board:
        expected = measured(board).energy_mj
        for lost_bytes in (3, 256):  # the counter cannot show the second
            losses = [lost_bytes]
            desk.damage = lambda s, losses=losses: (
                s[:4000] + s[4000 + losses.pop() :] if losses and len(s) > 16_000 else s
            )
            starts = desk.commands.count(b"\x06")
            assert measured(board).energy_mj == pytest.approx(expected, rel=0.001)
            assert desk.commands.count(b"\x06") == starts + 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (rewritten(lambda words: words & 0xFFFFFF), "saw 0 marker pulses"),
        (rewritten(lambda words: words ^ (np.arange(len(words)) % 900 == 500) << 24), "P1.03 to D0"),
        (rewritten(lambda words: words & 0xFFFC0000), "almost no current"),
        (lambda samples: samples[:4001] + samples[4020:], "being lost"),
        (lambda samples: b"", "sends no samples"),
    ],
)
def test_a_lasting_fault_is_an_error_and_never_an_energy(desk, damage, message):
    with open_board(explicit(desk)) as board, pytest.raises(HardwareError, match=message):
        desk.damage = damage
        measured(board)


@pytest.mark.parametrize(("device", "message"), [(1, "board at .* is gone"), (3, "PPK2 is gone")])
def test_an_unplugged_cable_is_named(desk, device, message):
    with open_board(explicit(desk)) as board, pytest.raises(HardwareError, match=message):
        desk.devices[device].is_plugged = False
        desk.devices[device].thread.join()
        measured(board)


def test_doctor_follows_the_chain_to_the_marker_wire(desk):
    assert {finding.name: finding.state for finding in check_everything(explicit(desk))}[
        "marker wire and current"
    ] == "ok"
    desk.damage = rewritten(lambda words: words & 0xFFFFFF)
    (failure,) = (finding for finding in check_everything(explicit(desk)) if finding.state == "failed")
    assert "P1.03" in failure.detail and "SB40" in failure.detail


def test_supply_holds_the_power_while_a_command_runs(desk):
    with pytest.raises(SystemExit, match="7"):
        cli.main("supply", [sys.executable, "-c", "raise SystemExit(7)"])
    assert desk.commands[-1] == b"\x0c\x01"


def test_a_capture_that_bench_saves_is_read_by_power(tmp_path):
    model, capture = tmp_path / "m.tflite", tmp_path / "capture.bin"
    model.write_bytes(small_model())
    bench = json.loads(command("bench", model, "--board", "virtual", "--capture", capture, "--json").stdout)
    options = ("--metadata", f"{capture}.metadata", "--millivolts", 3000, "--json")
    windows = json.loads(command("power", capture, *options).stdout)["windows"]
    assert len(windows) == 5
    for window in windows:
        assert window["duration_ms"] >= 50 and window["lost_samples"] == 0
        assert window["energy_mj"] / window["duration_ms"] == pytest.approx(
            bench["energy_mj"] / bench["latency_ms"], rel=0.03
        )
    assert_refused(command("power", model, *options), "not a raw PPK2 recording")
    assert_refused(command("bench", model, "--board", "virtual", "--capture", capture), "exists already")
    assert_refused(command("bench", model, "--board", tmp_path / "ttyNone", "--ppk2", "none"), "cannot open")
