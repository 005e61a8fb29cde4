"""A Link over a serial port."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import serial

from host.board.protocol import SAFE_PACKET_BYTES
from host.records.errors import HardwareError

WRITE_TIMEOUT_S = 5.0
SILENCE_S = 0.1  # a PPK2 goes on sending for 25 ms after it is stopped
SAFE_PACKET_PAUSE_S = 0.002


def open_port(device: str, baud: int) -> serial.Serial:
    """Opening asserts DTR, without which Nordic's kits leave the UART's lines floating."""
    try:
        return serial.Serial(device, baud, timeout=SILENCE_S, write_timeout=WRITE_TIMEOUT_S, exclusive=True)
    except (serial.SerialException, ValueError) as error:
        advice = "is another program using it, and on Linux are you in the group `dialout`?"
        raise HardwareError(f"cannot open {device} ({error}); {advice}") from error


class SerialLink:
    def __init__(self, device: str, baud: int, clock_s: Callable[[], float] = time.monotonic) -> None:
        self._port = open_port(device, baud)
        self._clock_s = clock_s
        self._is_careful = False

    def write(self, content: bytes) -> None:
        with self._reporting_loss():
            if not self._is_careful:
                self._port.write(content)
                return
            for start in range(0, len(content), SAFE_PACKET_BYTES):
                self._port.write(content[start : start + SAFE_PACKET_BYTES])
                time.sleep(SAFE_PACKET_PAUSE_S)

    def read(self, timeout_s: float) -> bytes:
        # Changing the port's own timeout would set its line up again, which can disturb a USB bridge.
        deadline_s = self._clock_s() + timeout_s
        with self._reporting_loss():
            while True:
                received = self._port.read(self._port.in_waiting or 1)
                if received or self._clock_s() >= deadline_s:
                    return received

    def clock_s(self) -> float:
        return self._clock_s()

    def slow_down(self) -> None:
        self._is_careful = True

    def close(self) -> None:
        self._port.close()

    @contextmanager
    def _reporting_loss(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HardwareError(f"the board at {self._port.port} is gone; check its USB cable ({error})") from error
