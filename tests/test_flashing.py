"""The README's `west flash`, with real west and Zephyr, on a stand-in for a new kit. These skip without a workspace."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn.arm_const import UC_ARM_REG_SP, UC_CPU_ARM_CORTEX_M4

from tests import nrfutil
from tests.support import ROOT

MANIFEST = """
manifest:
  projects:
    - {name: zephyr, url: none, west-commands: scripts/west-commands.yml}
    - {name: evoboard, url: none}
"""
NEW_KIT = {
    "has_power": True,
    "is_open": False,
    "uicr_approtect": nrfutil.ERASED,
    "program": "the factory's",
    "settings": "the owner's",  # in flash that the runner's image does not reach
    "error_code": None,
}
FICR_CHIP, FICR_REVISION, UICR_RESET_PINS, UICR_APPROTECT = 0x10000130, 0x10000134, 0x10001200, 0x10001208
APPROTECT_DISABLE = 0x40000558


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The build is only configured, since the stand-in does not read the image."""
    if not shutil.which("west") or not os.environ.get("ZEPHYR_BASE"):
        pytest.skip("`west` is not on the PATH, or ZEPHYR_BASE does not name Zephyr's folder")
    folder = tmp_path_factory.mktemp("workspace")
    for name in (".west", "manifest", "bin"):
        (folder / name).mkdir()
    (folder / ".west" / "config").write_text("[manifest]\npath = manifest\n")
    (folder / "manifest" / "west.yml").write_text(MANIFEST)
    (folder / "zephyr").symlink_to(os.environ["ZEPHYR_BASE"])
    (folder / "evoboard").symlink_to(ROOT)
    (folder / "bin" / "nrfutil").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{nrfutil.__file__}" "$@"\n')
    (folder / "bin" / "nrfutil").chmod(0o755)
    configure = ["west", "build", "--cmake-only", "-d", folder / "build", "--", f"-DEXTRA_ZEPHYR_MODULES={ROOT}"]
    result = subprocess.run(configure, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    (folder / "build" / "zephyr" / "zephyr.hex").write_text(":0400000000000000FC\n:00000001FF\n")
    return folder


def flash(workspace, kit, *options, typed="", has_terminal=True):
    """What west did, and the kit afterwards."""
    kit_file = workspace / "kit.json"
    kit_file.write_text(json.dumps(kit))
    environment = os.environ | {"KIT_FILE": str(kit_file), "PATH": f"{workspace / 'bin'}:{os.environ['PATH']}"}
    keyboard, stdin = os.openpty() if has_terminal else reversed(os.pipe())
    os.write(keyboard, f"{typed}\n".encode())
    command = ["west", "flash", "--no-rebuild", *options]
    result = subprocess.run(command, cwd=workspace, env=environment, stdin=stdin, capture_output=True, text=True)
    os.close(keyboard)
    os.close(stdin)
    return result, json.loads(kit_file.read_text())


def after_a_power_cycle(kit, firmware: Path):
    """The port stays open only if UICR allows it, and the image's own start-up code then says so too."""
    chip = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    chip.ctl_set_cpu_model(UC_CPU_ARM_CORTEX_M4)
    for start in (0, 0x10000000, 0x20000000, 0x40000000, 0xE0000000, 0xF0000000):
        chip.mem_map(start, 1 << 20)
    with firmware.open("rb") as file:
        image = ELFFile(file)
        for segment in image.iter_segments("PT_LOAD"):
            chip.mem_write(segment["p_paddr"], segment.data())
        (zephyr_start,) = image.get_section_by_name(".symtab").get_symbol_by_name("z_prep_c")
    words = {FICR_CHIP: 8, FICR_REVISION: 5, UICR_APPROTECT: kit["uicr_approtect"]}  # an nRF52840 of revision 3
    words |= {UICR_RESET_PINS: 18, UICR_RESET_PINS + 4: 18}
    for address, word in words.items():
        chip.mem_write(address, word.to_bytes(4, "little"))
    chip.reg_write(UC_ARM_REG_SP, int.from_bytes(chip.mem_read(0, 4), "little"))
    chip.emu_start(int.from_bytes(chip.mem_read(4, 4), "little"), zephyr_start["st_value"] & ~1, count=100_000)
    by_firmware = int.from_bytes(chip.mem_read(APPROTECT_DISABLE, 4), "little")
    return kit | {"is_open": kit["uicr_approtect"] == by_firmware == nrfutil.DISABLED}


@pytest.mark.parametrize("error_code", [None, 24])
def test_a_new_kit_is_flashed_once_its_owner_agrees_to_the_erase(workspace, error_code):
    result, kit = flash(workspace, NEW_KIT | {"error_code": error_code}, typed="y")
    assert result.returncode == 0, result.stderr
    assert "erases everything" in result.stdout
    assert (kit["is_open"], kit["program"]) == (True, "zephyr.hex")


@pytest.mark.parametrize(("typed", "has_terminal"), [("", True), ("no", True), ("y", False)])
def test_nothing_is_erased_unasked(workspace, typed, has_terminal):
    result, kit = flash(workspace, NEW_KIT, typed=typed, has_terminal=has_terminal)
    assert result.returncode and "west flash --recover" in result.stderr
    assert kit == NEW_KIT


def test_another_failure_is_no_reason_to_erase(workspace):
    result, _ = flash(workspace, NEW_KIT | {"is_open": True, "has_power": False}, typed="y")
    assert result.returncode and "Low voltage" in result.stderr and "Erase it" not in result.stdout


def test_the_kit_stays_open_so_that_later_flashes_keep_the_rest_of_its_flash(workspace, firmware):
    _, kit = flash(workspace, NEW_KIT, "--recover", has_terminal=False)
    kit = after_a_power_cycle(kit, firmware) | {"settings": "newer", "program": "older"}
    result, kit = flash(workspace, kit, has_terminal=False)
    assert result.returncode == 0, result.stderr
    assert (kit["settings"], kit["program"]) == ("newer", "zephyr.hex")
    assert after_a_power_cycle(kit, firmware)["is_open"]
