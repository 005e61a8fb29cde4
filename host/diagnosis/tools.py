"""Finds the programs that build and flash the runner, in the places where west looks for them."""

import os
import platform
import shutil
import sys
from dataclasses import dataclass
from glob import glob
from pathlib import Path

CUBE_PROGRAMMER = "STMicroelectronics/STM32Cube/STM32CubeProgrammer"


@dataclass(frozen=True)
class Tool:
    name: str
    advice: str
    program: str | None = None  # on the PATH
    paths: tuple[str, ...] = ()  # patterns, with ~ and environment variables
    system: str | None = None  # the only one that needs it

    def find(self) -> str | None:
        # This Python's own folder holds west, also where its environment is not activated.
        folders = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
        if self.program and (path := shutil.which(self.program, path=folders)):
            return path
        for pattern in self.paths:
            if matches := glob(str(Path(os.path.expandvars(pattern)).expanduser())):  # noqa: PTH207
                return matches[0]
        return None


TOOLS = (
    Tool("west", "it builds and flashes the runner, and comes with evoboard; install evoboard again", "west"),
    Tool("git", "needed by `west update`", "git"),
    Tool("cmake", "needed by `west build`; docs/hardware.md has the set-up", "cmake"),
    Tool("ninja", "needed by `west build`; docs/hardware.md has the set-up", "ninja"),
    Tool("wget", "needed by `west sdk install`", "wget"),
    Tool("7-Zip", "needed by `west sdk install`; put its folder on the PATH", "7z", system="Windows"),
    Tool("nrfutil", "`west flash` uses it for Nordic's kits; get nRF Util from Nordic", "nrfutil"),
    Tool(
        "nrfutil device",
        "`west flash` uses it for Nordic's kits; run `nrfutil install device`",
        "nrfutil-device",
        paths=("$NRFUTIL_HOME/bin/nrfutil-device*", "~/.nrfutil/bin/nrfutil-device*"),
    ),
    Tool(
        "J-Link software",
        "nrfutil needs it to reach Nordic's kits; get the J-Link Software and Documentation Pack from SEGGER",
        "JLinkExe",
        paths=("/opt/SEGGER/JLink*/JLinkExe", "/Applications/SEGGER/JLink*/JLinkExe", "$PROGRAMFILES/SEGGER/JLink*"),
    ),
    Tool(
        "nrf-udev",
        "without these rules, only root can use Nordic's USB devices; install Nordic's nrf-udev package",
        paths=("/etc/udev/rules.d/71-nrf.rules", "/lib/udev/rules.d/71-nrf.rules"),
        system="Linux",
    ),
    Tool(
        "STM32CubeProgrammer",
        "`west flash` uses it only for the Nucleo; get it from ST",
        "STM32_Programmer_CLI",
        paths=(
            f"~/{CUBE_PROGRAMMER}/bin/STM32_Programmer_CLI",
            f"$PROGRAMFILES/{CUBE_PROGRAMMER}/bin/STM32_Programmer_CLI.exe",
            f"/Applications/{CUBE_PROGRAMMER}/STM32CubeProgrammer.app/Contents/MacOs/bin/STM32_Programmer_CLI",
        ),
    ),
    Tool("renode", "needed only for --board renode; conda-forge has it as renode-cli", "renode"),
)


def tools_of_this_system() -> list[Tool]:
    return [tool for tool in TOOLS if tool.system in (None, platform.system())]
