"""Finds boards and PPK2s by their USB ids."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from serial.tools import list_ports

from host.board.specs import BoardSpec, board_specs

PPK2_USB_ID = "1915:c00a"


@dataclass(frozen=True)
class UsbPort:
    device: str
    usb_id: str
    serial_number: str | None

    @property
    def possible_boards(self) -> list[BoardSpec]:
        """A probe's id does not say which chip is behind it."""
        return [spec for spec in board_specs().values() if any(fnmatch(self.usb_id, ids) for ids in spec.usb_ids)]


def usb_ports() -> list[UsbPort]:
    found = (port for port in sorted(list_ports.comports(), key=lambda port: port.device) if port.vid is not None)
    return [UsbPort(port.device, f"{port.vid:04x}:{port.pid:04x}", port.serial_number) for port in found]


def board_ports() -> list[UsbPort]:
    return [port for port in usb_ports() if port.possible_boards]


def ppk2_ports() -> list[UsbPort]:
    return [port for port in usb_ports() if port.usb_id == PPK2_USB_ID]


def boards_behind(device: str) -> list[BoardSpec]:
    matching = [port for port in board_ports() if Path(port.device).resolve() == Path(device).resolve()]
    return matching[0].possible_boards if matching else list(board_specs().values())
