"""The code for real hardware, against the virtual board and PPK2 served on pseudo-terminals."""

import ctypes
import json
import os
import select
import signal
import sys
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import cbor2
import numpy as np
import pytest
from serial.tools import list_ports

from host.board import hardware, protocol
from host.board.choice import BoardChoice
from host.board.client import WrongFirmwareError
from host.board.connection import open_board
from host.board.drained_port import DrainedPort
from host.board.specs import board_spec
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import VirtualProfilerPort
from host.commands import cli
from host.diagnosis.checkup import check_everything
from host.measuring import energy
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.places.station import Station
from host.power import kit
from host.records.errors import HardwareError, InputError
from tests.support import assert_refused, command, small_model

tty = pytest.importorskip("tty")
J_LINK, PPK2 = (0x1366, 0x1051), (0x1915, 0xC00A)
BOARD_SERIAL, KIT_SERIAL = "001050212345", "E3A1C07F52D9"
COMMAND_BYTES = {0x0C: 2, 0x0D: 3, 0x11: 2}
IN_A_WINDOW = 400 * (energy.GAP_MS + 20)  # a place in a recording, which has 400 bytes for each ms


class Device:
    def __init__(self, usb_id, respond, serial_number):
        self.near, self.far = os.openpty()
        tty.setraw(self.far)
        os.set_blocking(self.near, False)
        vid, pid = usb_id
        self.port = SimpleNamespace(device=os.ttyname(self.far), vid=vid, pid=pid, serial_number=serial_number)
        self.respond, self.is_plugged = respond, True
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        unsent = b""
        while self.is_plugged:
            readable, writable, _ = select.select([self.near], [self.near] if unsent else [], [], 0.002)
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
        self.is_computing = threading.Lock()
        self.devices = [
            Device(J_LINK, lambda received: b"", BOARD_SERIAL),
            Device(
                J_LINK, lambda received: self.answer(received) if received and self.is_powered else b"", BOARD_SERIAL
            ),
            Device(PPK2, lambda received: b"shell:~$ " if received else b"", KIT_SERIAL),
            Device(PPK2, self.run_profiler, KIT_SERIAL),
        ]
        self.profiler.write(b"\x06")  # left sampling by an earlier program

    def run_chip(self, received):
        with self.is_computing:
            self.machine.write(received)
            return self.machine.read(0)

    def run_profiler(self, received):
        while received:
            size = COMMAND_BYTES.get(received[0], 1)
            self.commands.append(received[:size])
            self.is_powered |= received[:size] == b"\x0c\x01"
            self.profiler.write(received[:size])
            received = received[size:]
        with self.is_computing:  # so that a run's samples come in one piece
            content = self.profiler.read()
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


def test_a_probe_that_overwrites_both_ends_of_long_packets_is_fed_short_ones(desk):
    def overwrite(received):
        """Without its delimiters, the runner sees no frame, and says nothing."""
        return desk.run_chip(b"\x55" + received[1:-1] + b"\x55" if len(received) > 700 else received)

    desk.answer = overwrite
    with open_board(explicit(desk)) as board:
        assert measured(board).matches_reference


def test_a_kit_that_has_just_left_usb_is_waited_for(desk, monkeypatch):
    back_at_s = time.monotonic() + 0.7

    def comports():
        present = desk.devices if time.monotonic() > back_at_s else desk.devices[:2]
        return [device.port for device in present]

    monkeypatch.setattr(list_ports, "comports", comports)
    with open_board(BoardChoice(desk.devices[1].port.device)) as board:
        assert board.kit is not None


def test_a_kit_that_leaves_usb_just_after_it_was_listed_is_tried_again(desk, monkeypatch):
    back_at_s = time.monotonic() + 0.7
    vanished = SimpleNamespace(**vars(desk.devices[3].port) | {"device": "/dev/ttyVanished"})

    def comports():
        kit_port = desk.devices[3].port if time.monotonic() > back_at_s else vanished
        return [desk.devices[1].port, kit_port]

    monkeypatch.setattr(list_ports, "comports", comports)
    with open_board(BoardChoice()) as board:
        assert board.kit is not None


def test_serial_numbers_choose_among_several_and_find_them_again_on_other_ports(desk):
    silent_board, board, shell, _ = desk.devices
    silent_board.port.serial_number, shell.port.serial_number = "000683000001", "0123456789AB"
    with pytest.raises(InputError, match=f"several PPK2s.*{KIT_SERIAL}"), open_board(BoardChoice()):
        pass
    with pytest.raises(HardwareError, match=f"neither a port.*{BOARD_SERIAL}"), open_board(BoardChoice("683999")):
        pass
    with open_board(BoardChoice(BOARD_SERIAL.lstrip("0"), KIT_SERIAL.lower())) as found:
        assert found.port == board.port.device
    with closing(Station(explicit(desk), "compiled")) as station:
        for index in (1, 3):
            old = desk.devices[index]
            desk.devices[index] = Device((old.port.vid, old.port.pid), old.respond, old.port.serial_number)
            old.is_plugged = False
            old.thread.join()
        station.reconnect()
        assert station.measure(small_model(), thorough=False).energy_mj > 0


def test_the_kits_port_is_drained_while_python_is_blocked():
    sent = bytes(range(256)) * 1600  # a second of samples, and far more than the system buffers
    near, far = os.openpty()
    tty.setraw(far)
    with closing(DrainedPort(os.ttyname(far), 115_200)) as port:
        # A call through PyDLL keeps the interpreter's lock, so no thread of this process can read meanwhile.
        usual_handler = signal.signal(signal.SIGALRM, lambda *_: None)
        signal.alarm(30)  # ends a write that nobody reads
        written_bytes = ctypes.PyDLL(None).write(near, sent, len(sent))
        signal.alarm(0)
        signal.signal(signal.SIGALRM, usual_handler)
        assert written_bytes == len(sent)
        assert b"".join(iter(port.read, b"")) == sent
    os.close(near)
    os.close(far)


def test_a_driver_that_failed_is_named(desk):
    def refuse(received):
        (request,) = protocol.FrameReader().feed(received)
        return protocol.frame(cbor2.dumps([*request[:2], protocol.Status.DRIVER_FAILED, b"starting the crystal"]))

    desk.answer = refuse
    with pytest.raises(WrongFirmwareError, match="failed at starting the crystal"), open_board(explicit(desk)):
        pass


def rewritten(change):
    return lambda samples: change(np.frombuffer(samples, "<u4")).astype("<u4").tobytes()


def test_one_loss_of_samples_costs_a_retry(desk):
    with open_board(explicit(desk)) as board:
        expected = measured(board).energy_mj
        for lost_bytes in (3, 256):  # the counter cannot show the second
            losses = [lost_bytes]
            desk.damage = lambda s, losses=losses: (
                s[:IN_A_WINDOW] + s[IN_A_WINDOW + losses.pop() :] if losses and len(s) > 100_000 else s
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
        (lambda samples: samples[: IN_A_WINDOW + 1] + samples[IN_A_WINDOW + 20 :], "being lost"),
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


def test_doctor_names_every_tool_of_the_first_flash(monkeypatch):
    monkeypatch.setattr(list_ports, "comports", list)
    names = {finding.name for finding in check_everything(BoardChoice())}
    assert {"west", "wget", "nrfutil", "J-Link software", "STM32CubeProgrammer"} <= names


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
