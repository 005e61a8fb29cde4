"""The Arduino library: its layout, its sketches on a stand-in core, and its sources on three emulated cores."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const, riscv_const

import evoboard
from codegen.toolchain import ZIG_FOLDER
from tests.models import saved
from tests.support import as_json, assert_refused, command, small_model

CORE = Path(__file__).with_name("arduino")
FLAGS = ["-Os", "-Wall", "-Wextra", "-Werror", "-ffunction-sections", "-fdata-sections"]  # Arduino's, and no warnings
ARM = ["arm-none-eabi-gcc", "-mthumb", "-nostartfiles", "--specs=nano.specs"]
COMPILERS = {
    "Cortex-M0+": [*ARM, "-mcpu=cortex-m0plus"],
    "Cortex-M33": [*ARM, "-mcpu=cortex-m33", "-mfloat-abi=softfp", "-mfpu=fpv5-sp-d16"],
    "RV32IMC": [ZIG_FOLDER / "zig", "cc", "-target", "riscv32-freestanding", "-mcpu=generic_rv32+m+c"],
}
MEMORY_BYTES = 4 << 20


def library(tmp_path, name):
    evoboard.export(saved(name, tmp_path)[0], tmp_path / "Net", name="net", arduino=True)
    return tmp_path / "Net"


def self_test_status(image, core):
    if core == "RV32IMC":
        machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        stack, link, result = riscv_const.UC_RISCV_REG_SP, riscv_const.UC_RISCV_REG_RA, riscv_const.UC_RISCV_REG_A0
    else:
        machine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        is_m0 = core == "Cortex-M0+"
        machine.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M0 if is_m0 else arm_const.UC_CPU_ARM_CORTEX_M33)
        stack, link, result = arm_const.UC_ARM_REG_SP, arm_const.UC_ARM_REG_LR, arm_const.UC_ARM_REG_R0
    machine.mem_map(0, MEMORY_BYTES)
    with image.open("rb") as file:
        elf = ELFFile(file)
        for segment in elf.iter_segments("PT_LOAD"):
            machine.mem_write(segment["p_vaddr"], segment.data())
    entry, end = elf["e_entry"], MEMORY_BYTES - 16
    machine.reg_write(stack, end)
    machine.reg_write(link, end | entry & 1)
    machine.emu_start(entry, end)
    return machine.reg_read(result)


def test_the_library_follows_the_specification(tmp_path):
    (tmp_path / "m.tflite").write_bytes(small_model())
    out = tmp_path / "My-net.1"
    files = as_json(command("export", tmp_path / "m.tflite", "--out", out, "--arduino", "--json"))["files"]
    assert {Path(file).relative_to(out).parts[0] for file in files} == {
        "library.properties",
        "src",
        "examples",
        "extras",
    }
    fields = dict(line.split("=", 1) for line in (out / "library.properties").read_text().splitlines())
    assert all(fields[key] for key in ("name", "version", "author", "maintainer", "sentence", "paragraph", "url"))
    assert (out / "src" / fields["includes"]).is_file()
    assert [path.stem == path.parent.name for path in out.glob("examples/*/*.ino")] == [True]
    assert_refused(command("export", tmp_path / "m.tflite", "--out", tmp_path / "my net", "--arduino"), "'my net'")


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("words", {"RunModel": r"([abc]\n){5,6}", "Microphone": r"(Recording...\n[abc]\n){4}(Recording...\n)?"}),
        ("wake word", {"RunModel": r"Event: [abc]\n", "Microphone": r"Event: [abc]\n"}),
        ("motions", {"RunModel": r"([abc]\n){23}"}),  # 249 rows, in windows of 20 with a hop of 10
        ("gesture", {"RunModel": r"Event: [abc]\n"}),
        ("table", {"RunModel": r"(-?\d+\.\d{4}\n){5,6}"}),
    ],
)
def test_the_sketches_print_answers(tmp_path, name, printed):
    folder = library(tmp_path, name)
    subprocess.run(["cc", *FLAGS, "-c", *folder.glob("src/*.c")], cwd=tmp_path, check=True)
    assert {sketch.stem for sketch in folder.glob("examples/*/*.ino")} == set(printed)
    for sketch in folder.glob("examples/*/*.ino"):
        includes = ["-I", CORE, "-I", folder / "src", "-include", "Arduino.h"]
        sources = [*tmp_path.glob("*.o"), CORE / "core.cpp", "-x", "c++", sketch]
        subprocess.run(["c++", "-std=gnu++11", *FLAGS, *includes, *sources, "-o", tmp_path / "sketch"], check=True)
        output = subprocess.check_output([tmp_path / "sketch"], text=True, timeout=60)
        assert re.fullmatch("The self-test passed.\n" + printed[sketch.stem], output)


@pytest.mark.parametrize("core", COMPILERS)
@pytest.mark.parametrize("name", ["words", "vibration", "wake word"])
def test_the_sources_give_the_known_outputs_on_other_cores(tmp_path, name, core):
    if not shutil.which(COMPILERS[core][0]):
        pytest.skip("needs Arm's GCC")
    sources = library(tmp_path, name).glob("src/*.c")
    link = ["-Wl,--gc-sections", "-Wl,-e,net_self_test", "-o", tmp_path / "image.elf"]
    subprocess.run([*COMPILERS[core], "-std=gnu11", *FLAGS, *sources, *link], check=True)
    assert self_test_status(tmp_path / "image.elf", core) == 0


def test_forcing_a_library_over_another_leaves_nothing_of_it(tmp_path):
    folder = library(tmp_path, "words")
    evoboard.export(saved("table", tmp_path)[0], folder, name="net", arduino=True, force=True)
    assert not (folder / "src" / "net_stream.c").exists() and not list(folder.glob("examples/Microphone/*"))
