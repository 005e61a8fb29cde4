"""Builds a detector's example with west, and plays sound to it in Renode."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from host.board.renode.emulator import NRF52840, Emulator

SAMPLE_RATE_HZ = 16_000
BLOCK_S = 0.01
START_AND_FINISH_S = 1.0  # longer than the example waits before it reports lost sound
PLATFORM = (*NRF52840, *sorted(Path(__file__).with_name("renode").glob("microphone.*")))
COMMANDS = """
emulation SetAdvanceImmediately true
sysbus.uart0 CreateFileBackend @{console} true
start
"""


def build_with_west(application: Path, board: str, build_folder: Path) -> Path:
    """Skips the test without a Zephyr workspace."""
    if not shutil.which("west") or not os.environ.get("ZEPHYR_BASE"):
        pytest.skip("`west` is not on the PATH, or ZEPHYR_BASE does not name Zephyr's folder")
    result = subprocess.run(
        ["west", "build", "-b", board, "-d", build_folder, application], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return build_folder / "zephyr" / "zephyr.elf"


def listen_in_renode(export_folder: Path, samples: np.ndarray) -> list[tuple[str, float]]:
    """The label and time of each event in int16 `samples` at 16 kHz. A time is the end of a block of 10 ms."""
    if not shutil.which("renode"):
        pytest.skip("`renode` is not on the PATH")
    assert samples.dtype == np.int16 and samples.ndim == 1
    duration_s = len(samples) / SAMPLE_RATE_HZ
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        image = build_with_west(Path(export_folder, "example"), "nrf52840dk/nrf52840", folder / "build")
        samples.astype("<i2").tofile(folder / "sound.raw")
        commands = COMMANDS.format(console=folder / "console.txt")
        with closing(Emulator(folder, image, PLATFORM, commands)) as emulator:
            emulator.wait_until(duration_s + START_AND_FINISH_S)
        console = (folder / "console.txt").read_text(encoding="utf-8", errors="replace")
        assert "Listening." in console and "Error" not in console and "FATAL" not in console, console
        assert int((folder / "sample_rate_hz.txt").read_text()) == SAMPLE_RATE_HZ
    events = [(label, float(time_s)) for time_s, label in re.findall(r"^(\d+\.\d+) s: (.*)\n", console, re.MULTILINE)]
    return [(label, time_s) for label, time_s in events if time_s < duration_s + BLOCK_S]
