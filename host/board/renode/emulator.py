"""Starts Renode on a pseudo-terminal. It opens no network port, and downloads nothing."""

import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from host.board.serial_link import SerialLink
from host.board.specs import PROJECT_ROOT, REFERENCE_BOARD, board_spec
from host.records.errors import HardwareError, InputError

WEST_BUILD = Path("build", "zephyr", "zephyr.elf")
START_TIMEOUT_S = 90.0
PATIENCE = 10.0
SCRIPT = """
include @peripherals.cs
mach create
machine LoadPlatformDescription @nrf52840.repl
logLevel 3
emulation SetGlobalQuantum "0.005"
emulation CreateUartPtyTerminal "link" "uart" true
connector Connect sysbus.uart0 link
sysbus LoadELF @firmware.elf
macro reset "cpu VectorTableOffset 0"
runMacro $reset
start
"""


def find_firmware(firmware: Path | None) -> Path:
    for path in [firmware] if firmware else [WEST_BUILD, PROJECT_ROOT / WEST_BUILD]:
        if path.is_file():
            return path
    raise InputError(f"there is no firmware image {firmware or WEST_BUILD}; run `west build`, or give --firmware")


def find_renode() -> str:
    if program := shutil.which("renode"):
        return program
    raise InputError("`renode` is not on the PATH; conda-forge has it as renode-cli")


def start_renode(stack: ExitStack, firmware: Path | None, folder: Path | None = None) -> SerialLink:
    """`folder` receives Renode's log, and `marker.log` with the instruction count at each edge of the marker."""
    image, program = find_firmware(firmware), find_renode()
    folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
    # With every file in its working folder, no path of the user's becomes part of a script.
    shutil.copyfile(image, folder / "firmware.elf")
    for name in ("peripherals.cs", "nrf52840.repl"):
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    (folder / "run.resc").write_text(SCRIPT, encoding="utf-8")
    log = folder / "renode.log"
    command = [program, "--console", "--disable-gui", "--plain", "--config", "renode.config", "run.resc"]
    output = stack.enter_context(log.open("wb"))
    process = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, cwd=folder)
    )
    stack.callback(process.kill)
    deadline_s = time.monotonic() + START_TIMEOUT_S
    while not (folder / "uart").exists():
        said = log.read_text(encoding="utf-8", errors="replace")
        if process.poll() is not None or time.monotonic() > deadline_s or "error" in said.lower():
            raise HardwareError(f"Renode did not start:\n{said[-2000:]}")
        time.sleep(0.05)
    return stack.enter_context(closing(SerialLink(str(folder / "uart"), board_spec(REFERENCE_BOARD).baud, PATIENCE)))
