"""Other boards' images, in Renode as far as its models allow. These skip without the images or Renode."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from host.board.client import Runner, WrongFirmwareError
from host.board.connection import Board
from host.board.renode.emulator import NRF52840, start_renode
from host.board.specs import board_spec
from host.measuring.deployment import ENGINES, deploy
from host.measuring.session import measure
from tests.support import small_model

RENODE_FILES = Path(__file__).with_name("renode")
NUCLEO = (RENODE_FILES / "stm32l4r5.cs", RENODE_FILES / "stm32l4r5.repl")
PLATFORMS = {"nrf52833dk": NRF52840, "nucleo_l4r5zi": NUCLEO}  # the nRF52833 has the same peripherals


def image_of(board_name):
    image = Path(os.environ.get("EVOBOARD_BUILDS", "build"), board_name, "zephyr", "zephyr.elf")
    if not image.is_file() or not shutil.which("renode"):
        pytest.skip(f"{image} or Renode is missing")
    return image


@pytest.mark.parametrize("name", PLATFORMS)
def test_it_boots_runs_both_engines_and_outlasts_a_pause(name):
    with ExitStack() as stack:
        runner = Runner(start_renode(stack, image_of(name), platform=PLATFORMS[name]))
        assert runner.identity.board == name
        board = Board("renode", board_spec(name), runner, None)
        for engine in ENGINES:
            assert measure(board, deploy(small_model(), engine, runner.identity)).matches_reference
        # A watchdog that runs with its driver's 100 ms would restart the chip in these gaps.
        assert len(runner.run(windows=2, gap_ms=300).window_cycles) == 2


def test_a_watchdog_that_does_not_start_is_named(tmp_path):
    description = NUCLEO[1].read_text().replace("Timers.STM32_IndependentWatchdog", "Memory.ArrayMemory")
    description = description.replace("frequency: 32000\n", "size: 0x8\n")
    description += '        Tag <0x4000300C, 0x4000300F> "IWDG_SR_ALWAYS_BUSY" 0x7\n'
    (tmp_path / "stuck.repl").write_text(description)
    with ExitStack() as stack, pytest.raises(WrongFirmwareError, match="starting the watchdog"):
        Runner(start_renode(stack, image_of("nucleo_l4r5zi"), platform=(NUCLEO[0], tmp_path / "stuck.repl")))
