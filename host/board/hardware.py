"""Connects to a real PPK2 and a real board."""

import time
from contextlib import ExitStack, closing

from host.board import discovery
from host.board.client import Runner, WrongFirmwareError
from host.board.serial_link import SerialLink, open_port
from host.board.specs import BoardSpec
from host.power.kit import Mode, PowerKit
from host.records.errors import HardwareError, InputError

PPK2_BAUD = 115_200  # nominal
BOOT_S = 0.5


def safe_millivolts(requested: int | None, boards: list[BoardSpec]) -> int:
    """Power comes before the board can say what it is, so the voltage must suit all that it might be."""
    if requested is None:
        return min(board.default_millivolts for board in boards)
    for board in boards:
        if not board.min_millivolts <= requested <= board.max_millivolts:
            limits = f"{board.min_millivolts} to {board.max_millivolts} mV"
            raise InputError(f"{requested} mV is refused: the {board.title} takes {limits}")
    return requested


def connect_kit(stack: ExitStack, wanted: str, mode: Mode, millivolts: int) -> PowerKit | None:
    """`wanted` is a port, "auto" or "none". The output stays on until `stack` closes."""
    if wanted == "none":
        return None
    ports = discovery.ppk2_ports()
    if wanted == "auto" and len({port.serial_number for port in ports}) > 1:
        raise InputError(f"several PPK2s are attached; choose with --ppk2 from {', '.join(p.device for p in ports)}")
    devices = [port.device for port in ports] if wanted == "auto" else [wanted]
    problems = []
    for device in devices:  # newer kits have a second port, for a shell, and the order varies
        with ExitStack() as attempt:
            try:
                kit = PowerKit(attempt.enter_context(open_port(device, PPK2_BAUD)))
                kit.power_on(mode, millivolts)
            except (HardwareError, OSError) as error:
                problems.append(f"{device}: {error}")
                continue
            stack.push(attempt.pop_all())
        time.sleep(BOOT_S)
        return kit
    if problems:
        raise HardwareError(f"the PPK2 does not answer ({'; '.join(problems)}). `--ppk2 none` goes on without energy")
    return None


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
        f"no runner answers ({'; '.join(problems)}). Flash it with `west build && west flash` and check that the "
        "chip has power; `python -m host.doctor` helps. `--board virtual` simulates a board instead"
    )
