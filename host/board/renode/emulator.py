"""Starts Renode on a pseudo-terminal. It opens no network port, and downloads nothing."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from host.board.serial_link import SerialLink
from host.board.specs import PROJECT_ROOT, REFERENCE_BOARD, board_spec
from host.records.errors import HardwareError, InputError

WEST_BUILD = Path("build", "zephyr", "zephyr.elf")
NRF52840 = (Path(__file__).with_name("nrf52840.repl"),)
STALL_TIMEOUT_S = 300.0
# An idle chip's clock keeps pace with the wall, while a busy computer can take seconds to get a frame into Renode.
PATIENCE = 20.0
RUNNER_COMMANDS = """
emulation SetGlobalQuantum "0.005"
emulation CreateUartPtyTerminal "link" "uart" true
connector Connect sysbus.uart0 link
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


class Emulator:
    """Runs `commands` on a machine that holds `image`. `platform` lists its .cs and .repl files."""

    def __init__(self, folder: Path, image: Path, platform: Sequence[Path], commands: str) -> None:
        self._folder, self._log = folder, folder / "renode.log"
        self._emulated_s, self._advanced_at_s = 0.0, time.monotonic()
        # With every file in its working folder, no path of the user's becomes part of a script.
        shutil.copyfile(image, folder / "firmware.elf")
        files = [Path(__file__).with_name("peripherals.cs"), *platform]
        for path in files:
            shutil.copyfile(path, folder / path.name)
        script = [
            *(f"include @{path.name}" for path in files if path.suffix == ".cs"),
            "mach create",
            *(f"machine LoadPlatformDescription @{path.name}" for path in files if path.suffix == ".repl"),
            "logLevel 3",
            "sysbus LoadELF @firmware.elf",
            'macro reset "cpu VectorTableOffset 0"',
            "runMacro $reset",
            commands,
        ]
        (folder / "run.resc").write_text("\n".join(script), encoding="utf-8")
        command = [find_renode(), "--console", "--disable-gui", "--plain", "--config", "renode.config", "run.resc"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=folder)

    def emulated_s(self) -> float:
        """The chip's time, which on a busy computer runs far slower than the wall clock."""
        heartbeats = self._folder / "heartbeats"
        now_s = heartbeats.stat().st_size / 100 if heartbeats.exists() else 0.0  # a byte for each 10 ms
        if now_s > self._emulated_s:
            self._emulated_s, self._advanced_at_s = now_s, time.monotonic()
        elif self._has_stopped():
            raise HardwareError(f"Renode does not run:\n{self._logged()[-2000:]}")
        return now_s

    def wait_until(self, emulated_s: float) -> None:
        while self.emulated_s() < emulated_s:
            time.sleep(0.05)

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _has_stopped(self) -> bool:
        if not self._emulated_s and "error" in self._logged().lower():
            return True
        return self._process.poll() is not None or time.monotonic() > self._advanced_at_s + STALL_TIMEOUT_S

    def _logged(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")


def start_renode(
    stack: ExitStack, firmware: Path | None, folder: Path | None = None, platform: Sequence[Path] = NRF52840
) -> SerialLink:
    """`folder` receives Renode's log, and `marker.log` with the instruction count at each edge of the marker."""
    image = find_firmware(firmware)
    folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
    emulator = stack.enter_context(closing(Emulator(folder, image, platform, RUNNER_COMMANDS)))
    emulator.wait_until(0.1)

    def clock_s() -> float:
        return emulator.emulated_s() / PATIENCE

    return stack.enter_context(closing(SerialLink(str(folder / "uart"), board_spec(REFERENCE_BOARD).baud, clock_s)))
