import platform
import tomllib

import pytest

from host.diagnosis.tools import tools_of_this_system
from tests.support import ROOT


def found(name):
    (tool,) = (tool for tool in tools_of_this_system() if tool.name == name)
    return tool.find()


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("wget", "bin/wget"),
        ("J-Link software", "bin/JLinkExe"),
        ("J-Link software", "programs/SEGGER/JLink_V818"),
        ("nrfutil device", ".nrfutil/bin/nrfutil-device"),
        ("STM32CubeProgrammer", "STMicroelectronics/STM32Cube/STM32CubeProgrammer/bin/STM32_Programmer_CLI"),
    ],
)
def test_a_tool_is_found_where_its_installer_puts_it(tmp_path, monkeypatch, name, place):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "programs"))
    if found(name):
        pytest.skip("it is installed on this computer")
    (tmp_path / place).parent.mkdir(parents=True)
    (tmp_path / place).touch(0o755)
    assert found(name) == str(tmp_path / place)


@pytest.mark.parametrize(("system", "only_there"), [("Linux", {"nrf-udev"}), ("Windows", {"7-Zip"}), ("Darwin", set())])
def test_each_system_is_asked_only_for_its_own_tools(monkeypatch, system, only_there):
    monkeypatch.setattr(platform, "system", lambda: system)
    assert {tool.name for tool in tools_of_this_system()} & {"nrf-udev", "7-Zip"} == only_there


def test_west_comes_with_evoboard():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(dependency.startswith("west>") for dependency in dependencies)
