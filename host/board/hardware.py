"""Connects to a real PPK2 and a real board."""

import time
from contextlib import ExitStack, closing

from host.board import discovery
from host.board.client import Runner, WrongFirmwareError
from host.board.drained_port import DrainedPort
from host.board.serial_link import SerialLink
from host.board.specs import BoardSpec
from host.power.kit import Mode, PowerKit
from host.records.errors import HardwareError, InputError

PPK2_BAUD = 115_200  # nominal
BOOT_S = 0.5
KIT_ATTEMPTS = 2


def safe_millivolts(requested: int | None, boards: list[BoardSpec]) -> int:
    """Power comes before the board can say what it is, so the voltage must suit all that it might be."""
    if requested is None:
        return min(board.default_millivolts for board in boards)
    for board in boards:
        if not board.min_millivolts <= requested <= board.max_millivolts:
            limits = f"{board.min_millivolts} to {board.max_millivolts} mV"
            raise InputError(f"{requested} mV is refused: the {board.title} takes {limits}")
    return requested


def connect_kit(stack: ExitStack, wanted: str, mode: Mode, millivolts: int) -> tuple[str, PowerKit] | None:
    """`wanted` is a port, a serial number, "auto" or "none". The output stays on until `stack` closes."""
    if wanted == "none":
        return None
    problems: list[str] = []
    for _ in range(KIT_ATTEMPTS):
        if problems:
            time.sleep(discovery.RETURN_TIMEOUT_S)  # it may have been about to leave USB
        # A port that fails stays open too, because closing it can take the whole kit off USB.
        with ExitStack() as ports:
            for device in _kit_devices(wanted):  # newer kits have a second port, for a shell, and the order varies
                try:
                    kit = PowerKit(ports.enter_context(closing(DrainedPort(device, PPK2_BAUD))))
                    kit.power_on(mode, millivolts)
                except (HardwareError, OSError) as error:
                    problems.append(f"{device}: {error}")
                    continue
                stack.push(ports.pop_all())
                time.sleep(BOOT_S)
                return device, kit
        if not problems:
            return None
    reasons = "; ".join(dict.fromkeys(problems))
    raise HardwareError(f"the PPK2 does not answer ({reasons}). `--ppk2 none` goes on without energy")


def _kit_devices(wanted: str) -> list[str]:
    ports = discovery.await_ports(discovery.ppk2_ports, wanted)
    if len({port.serial_number for port in ports}) > 1:
        raise InputError(f"several PPK2s are attached; choose with --ppk2 from {', '.join(map(str, ports))}")
    if ports or wanted == "auto":
        return [port.device for port in ports]
    return [unlisted_device(wanted, discovery.ppk2_ports())]


def unlisted_device(name: str, attached: list[discovery.UsbPort]) -> str:
    """What USB does not list may still be a port, but not a serial number."""
    if name.isalnum() and not name.upper().startswith("COM"):
        others = ", ".join(map(str, attached)) or "none"
        raise HardwareError(f"{name} is neither a port nor an attached device's serial number; attached: {others}")
    return name


def connect_runner(stack: ExitStack, devices: list[str], boards: list[BoardSpec]) -> tuple[str, Runner]:
    """The first of `devices` on which a runner answers. A kit's probe has up to three ports."""
    problems = []
    for device in devices:
        for baud in sorted({board.baud for board in boards}):
            with ExitStack() as attempt:
                try:
                    runner = Runner(attempt.enter_context(closing(SerialLink(device, baud))))
                except WrongFirmwareError:
                    raise
                except HardwareError as error:
                    problems.append(f"{device}: {error}")
                    continue
                stack.push(attempt.pop_all())
            return device, runner
    raise HardwareError(
        f"no runner answers ({'; '.join(problems)}). Flash it with `west build && west flash`, and check that the chip "
        "has power: once its supply is cut for a PPK2, it needs the PPK2 or a jumper. "
        "`python -m host.doctor` helps. `--board virtual` simulates a board instead"
    )
