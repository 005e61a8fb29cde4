"""The example of an exported detector, around a stand-in. These skip without a Zephyr workspace or Renode."""

import io
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile

from codegen import rendering
from tests.microphone import SAMPLE_RATE_HZ, build_with_west, listen_in_renode

TEMPLATES = Path(rendering.__file__).with_name("templates")
HEADER = """
#include <stddef.h>
#include <stdint.h>
#define MODEL_SAMPLE_RATE_HZ 16000
extern const char *model_labels[1];
int model_init(void);
int model_listen(const int16_t *samples, size_t count);
"""
# Each quarter of a second it stalls, and names its event after the checksum of all that it has heard.
STAND_IN = """
#include "model.h"
#include <zephyr/kernel.h>
#include <zephyr/sys/crc.h>

static char text[9];
const char *model_labels[1];
static uint32_t checksum, heard;

int model_init(void)
{
    model_labels[0] = text;
    return 0;
}

int model_listen(const int16_t *samples, size_t count)
{
    heard += count;
    if (heard % 4000 == 0)
        k_msleep(STALL_MS);
    checksum = crc32_ieee_update(checksum, (const uint8_t *)samples, 2 * count);
    snprintk(text, sizeof text, "%08x", checksum);
    return heard % 4000 == 0 ? 0 : -1;
}
"""


def stand_in_export(folder, stall_ms):
    files = {
        "model.h": HEADER,
        "model.c": STAND_IN.replace("STALL_MS", str(stall_ms)),
        "CMakeLists.txt": rendering.render("export/CMakeLists.txt.j2", name="model", sources=["model.c"]),
        "zephyr/module.yml": rendering.render("export/module.yml.j2", name="model"),
        "example/CMakeLists.txt": rendering.render("export/example_CMakeLists.txt.j2", name="model"),
    }
    for path in (TEMPLATES / "microphone").rglob("*.*"):
        name = path.relative_to(TEMPLATES / "microphone").as_posix()
        files[f"example/{name.removesuffix('.j2')}"] = rendering.render(f"microphone/{name}", name="model")
    files["example/prj.conf"] += "CONFIG_CRC=y\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def speech(reference_folder):
    """Three seconds."""
    samples = np.zeros(0, np.int16)
    with tarfile.open(reference_folder / "data" / "speech_commands.tar.xz") as archive:
        clips = (member for member in archive if member.name.endswith((".wav", ".flac", ".ogg", ".opus")))
        while len(samples) < 3 * SAMPLE_RATE_HZ:
            clip, _ = soundfile.read(io.BytesIO(archive.extractfile(next(clips)).read()), dtype="int16")
            samples = np.concatenate([samples, clip])
    return samples[: 3 * SAMPLE_RATE_HZ]


def test_real_sound_arrives_complete_and_in_order_despite_long_calls(tmp_path, speech):
    events = listen_in_renode(stand_in_export(tmp_path, stall_ms=40), speech)
    ends = range(4000, len(speech) + 1, 4000)
    assert events == [(f"{zlib.crc32(speech[:end].tobytes()):08x}", end / SAMPLE_RATE_HZ) for end in ends]


def test_a_detector_that_falls_behind_is_reported_and_the_listening_goes_on(tmp_path):
    with pytest.raises(AssertionError, match=r"(?s)sound was lost.*0\.750 s"):
        listen_in_renode(stand_in_export(tmp_path, stall_ms=200), np.zeros(3 * SAMPLE_RATE_HZ, np.int16))


def test_it_builds_for_the_xiao_sense_with_its_microphone_powered(tmp_path):
    example = stand_in_export(tmp_path / "model", stall_ms=0) / "example"
    image = build_with_west(example, "xiao_ble/nrf52840/sense", tmp_path / "build")
    supply = image.with_name("zephyr.dts").read_text().partition("msm261d3526hicpm-c-en {")[2].partition("};")[0]
    assert "regulator-boot-on" in supply
