"""Drives a PPK2, real or virtual."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from ppk2_api.ppk2_api import PPK2_API, PPK2_Command

from host.power.calibration import Calibration
from host.power.windows import WindowIntegrator
from host.records.errors import HardwareError, InputError

ANSWER_TIMEOUT_S = 2.0  # the stream can lag by a second just after it starts

Mode = Literal["source", "ampere"]


class Port(Protocol):
    """It keeps whatever arrives, however long nobody reads."""

    def write(self, content: bytes, /) -> None: ...

    def read(self) -> bytes:
        """All that has arrived, or nothing after a silence."""


class _Commands(PPK2_API):
    """The library's commands on a port that is already open, with write errors raised instead of logged."""

    def __init__(self, port: Port) -> None:
        self.ser, self.vdd_low, self.vdd_high = port, 800, 5000

    def __del__(self) -> None:
        """Whoever opened the port closes it."""

    def _write_serial(self, command: tuple[int, ...]) -> None:
        self.ser.write(bytes(command))


@dataclass(frozen=True)
class Capture:
    raw: bytes
    integrator: WindowIntegrator


class PowerKit:
    def __init__(self, port: Port) -> None:
        self._port, self._commands = port, _Commands(port)
        self.millivolts = 0
        self._stop_sampling()  # it goes on sampling after a program has closed its port
        self.metadata = self._read_metadata()
        try:
            self.calibration = Calibration.parse(self.metadata)
        except InputError as error:
            raise HardwareError(str(error)) from error

    def power_on(self, mode: Mode, millivolts: int) -> None:
        """In ampere mode, `millivolts` is what the board's own supply gives."""
        self.millivolts = millivolts
        # The voltage comes first: the kit may still be set to one that is too high for this board.
        self._commands.set_source_voltage(millivolts)
        if mode == "source":
            self._commands.use_source_meter()
        else:
            self._commands.use_ampere_meter()
        self._commands.set_source_voltage(millivolts)
        self._commands.toggle_DUT_power("ON")

    def record[Result](self, action: Callable[[], Result], windows: int, settling_s: float) -> tuple[Result, Capture]:
        """Samples from `settling_s` before `action` until `windows` marker pulses have arrived, or are overdue."""
        integrator = WindowIntegrator(self.calibration, self.millivolts)
        pieces = []

        def collect_until(is_enough: Callable[[], bool]) -> None:
            deadline_s = time.monotonic() + ANSWER_TIMEOUT_S
            while True:
                pieces.append(self._port.read())
                integrator.feed(pieces[-1])
                if is_enough() or time.monotonic() > deadline_s:
                    return

        try:
            self._commands.start_measuring()
            try:
                collect_until(lambda: integrator.samples > 0)
                if not integrator.samples:
                    raise HardwareError("the PPK2 sends no samples; unplug it and plug it in again")
                time.sleep(settling_s)
                result = action()
                collect_until(lambda: len(integrator.windows) >= windows)
            finally:
                pieces.append(self._stop_sampling())
        except OSError as error:
            raise HardwareError(f"the PPK2 is gone; check its USB cable ({error})") from error
        integrator.feed(pieces[-1], is_last=True)
        return result, Capture(b"".join(pieces), integrator)

    def _stop_sampling(self) -> bytes:
        """Flushing the port would leave bytes behind that are still on their way."""
        self._commands.stop_measuring()
        deadline_s, pieces = time.monotonic() + ANSWER_TIMEOUT_S, []
        while piece := self._port.read():
            pieces.append(piece)
            if len(pieces) > 1 and time.monotonic() > deadline_s:
                raise HardwareError("the PPK2 does not stop sampling; unplug it and plug it in again")
        return b"".join(pieces)

    def _read_metadata(self) -> str:
        self._port.write(bytes([PPK2_Command.GET_META_DATA]))
        deadline_s, reply = time.monotonic() + ANSWER_TIMEOUT_S, b""
        while b"END" not in reply:
            if time.monotonic() > deadline_s:
                raise HardwareError("it does not send a PPK2's calibration data")
            reply += self._port.read()
        return reply.decode("ascii", errors="replace")
