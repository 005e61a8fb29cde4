"""Finds boards and PPK2s by their USB ids and serial numbers."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from serial.tools import list_ports

from host.board.specs import BoardSpec, board_specs

PPK2_USB_ID = "1915:c00a"
RETURN_TIMEOUT_S = 1.5  # a PPK2 can leave USB for 0.7 s when its port is closed


@dataclass(frozen=True)
class UsbPort:
    device: str
    usb_id: str
    serial_number: str | None

    @property
    def possible_boards(self) -> list[BoardSpec]:
        """A probe's id does not say which chip is behind it."""
        return [spec for spec in board_specs().values() if any(fnmatch(self.usb_id, ids) for ids in spec.usb_ids)]

    def is_called(self, name: str) -> bool:
        """By its port or its serial number. A J-Link's label omits the leading zeros."""
        if self.serial_number and self.serial_number.lstrip("0").upper() == name.lstrip("0").upper():
            return True
        return Path(self.device).resolve() == Path(name).resolve()

    def __str__(self) -> str:
        return f"{self.device} (serial number {self.serial_number})"


def usb_ports() -> list[UsbPort]:
    found = (port for port in sorted(list_ports.comports(), key=lambda port: port.device) if port.vid is not None)
    return [UsbPort(port.device, f"{port.vid:04x}:{port.pid:04x}", port.serial_number) for port in found]


def board_ports() -> list[UsbPort]:
    return [port for port in usb_ports() if port.possible_boards]


def ppk2_ports() -> list[UsbPort]:
    return [port for port in usb_ports() if port.usb_id == PPK2_USB_ID]


def await_ports(listing: Callable[[], list[UsbPort]], name: str) -> list[UsbPort]:
    """Those of `listing` that are called `name`, or all for "auto". A device that is just restarting is waited for."""
    deadline_s = time.monotonic() + RETURN_TIMEOUT_S
    while True:
        found = [port for port in listing() if name == "auto" or port.is_called(name)]
        if found or time.monotonic() > deadline_s:
            return found
        time.sleep(0.05)


def boards_behind(ports: list[UsbPort]) -> list[BoardSpec]:
    """Any board may be behind a port that is not a known probe's."""
    return [spec for port in ports for spec in port.possible_boards] or list(board_specs().values())


def lasting_name(device: str) -> str:
    """A port's name can change when it is plugged in again. Its serial number, if it has one, does not."""
    known = [port for port in (*board_ports(), *ppk2_ports()) if port.is_called(device)]
    if known and known[0].serial_number:
        return known[0].serial_number
    return device
