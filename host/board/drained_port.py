"""A serial port that a process of its own keeps empty. A thread here would fall behind a PPK2 when Python is busy."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from host.board.serial_link import SILENCE_S, open_port
from host.processes.pool import Helper, HelperLostError


class DrainedPort:
    def __init__(self, device: str, baud: int) -> None:
        self._helper = Helper()
        try:
            self._call(_open, device, baud)
        except BaseException:
            self.close()
            raise

    def write(self, content: bytes) -> None:
        self._call(_write, content)

    def read(self) -> bytes:
        """All that has arrived, or nothing after a silence."""
        return self._call(_read)

    def close(self) -> None:
        self._helper.close()

    def _call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return self._helper.call(function, *arguments)
        except HelperLostError as error:
            raise OSError(f"the process that reads the port {error}") from error


class _Drain:
    """The side in the helper process."""

    def __init__(self, device: str, baud: int) -> None:
        self.port = open_port(device, baud)
        self._pieces: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._failure: OSError | None = None
        threading.Thread(target=self._keep_empty, daemon=True).start()

    def take(self) -> bytes:
        if self._failure:
            raise self._failure
        try:
            first = self._pieces.get(timeout=SILENCE_S)
        except queue.Empty:
            return b""
        return first + b"".join(self._pieces.get() for _ in range(self._pieces.qsize()))

    def _keep_empty(self) -> None:
        try:
            while True:
                if piece := self.port.read(self.port.in_waiting or 1):
                    self._pieces.put(piece)
        except OSError as error:
            self._failure = error


_drain: _Drain


def _open(device: str, baud: int) -> None:
    global _drain
    _drain = _Drain(device, baud)


def _write(content: bytes) -> None:
    _drain.port.write(content)


def _read() -> bytes:
    return _drain.take()
