"""A model of clips that is held to the rate of the device's microphone."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from codegen.native import NativeModel
from host.data.dataset import Dataset
from host.data.options import DataOptions
from host.kinds.audio.front_ends import log_mel, reachable_rates, waveform
from host.kinds.audio.reading import clip_form
from host.records.errors import InputError
from host.search.settings import Settings
from host.space.pool import START
from host.tasks.loading import list_material
from tests.support import assert_equals_tflm

CLIPS = Dataset(folder=Path(), form=clip_form(4000, 16000), task="classify", source_rate_hz=16000)


def levels_db(front_end, pitch_hz):
    form = front_end.form
    tone = 8000 * np.sin(2 * np.pi * pitch_hz * np.arange(form.shape[0]) / form.sample_rate)
    codes = NativeModel(front_end.graph).run([tone.astype(np.int16)[None]])[0]
    return 0.4 * codes[0, 0, :, :, 0].mean(axis=0)


@pytest.mark.parametrize("device_hz", [16000, 48000])
def test_the_chip_hears_what_resampling_gives(device_hz):
    free, held = (log_mel(replace(CLIPS, device_rate_hz=rate), 8000, 256, 20, 24) for rate in (None, device_hz))
    assert (free.form, held.form) == (clip_form(2000, 8000), clip_form(device_hz // 4, device_hz))
    assert held.shape == free.shape
    wanted, heard = levels_db(free, 1000), levels_db(held, 1000)
    assert heard.argmax() == wanted.argmax()
    assert heard.max() == pytest.approx(wanted.max(), abs=0.5)
    assert levels_db(held, 7000).max() < wanted.max() - 35  # it would fold to 1,000 Hz


@pytest.mark.parametrize("device_hz", [16000, 44100])
def test_the_board_decimates_as_tflm_does(virtual_board, device_hz):
    assert_equals_tflm(waveform(replace(CLIPS, device_rate_hz=device_hz), 8000).graph, virtual_board)


def test_a_clip_shorter_than_the_window_is_lengthened():
    short = replace(CLIPS, form=clip_form(1600, 16000), device_rate_hz=16000)
    assert log_mel(short, 4000, 512, 20, 24).shape == (1, 24, 1)


@pytest.mark.parametrize(
    ("device_hz", "recorded_hz", "rates_hz"),
    [
        (16000, 16000, [8000, 16000]),
        (16125, 16000, [8062, 16125]),
        (48000, 16000, [8000, 12000, 16000]),
        (22050, 16000, [7350, 11025]),
        (16000, 8000, [8000]),
        (8000, 16000, [8000]),
    ],
)
def test_the_search_tries_rates_that_decimation_gives(device_hz, recorded_hz, rates_hz):
    data = replace(CLIPS, device_rate_hz=device_hz, source_rate_hz=recorded_hz)
    assert reachable_rates([8000, 12000, 16000], data) == rates_hz


def test_every_candidate_takes_the_rate_that_was_asked_for(tones, tmp_path):
    settings = Settings(sample_rate=16000)
    material = list_material(tones, settings.data_options, tmp_path)
    dataset = material.decode(tmp_path)
    assert material.example_in_words == "clips of 0.3 s at 16,000 Hz"
    pool, builders = settings.plan(dataset, 1).pool, material.task.front_ends(dataset)
    for name in pool.rules[START]:
        gene = {setting: values[0] for setting, values in pool.genes[name].items()}
        for rate_hz in pool.genes[name]["sample_rate"]:
            assert builders[name](dataset, **gene | {"sample_rate": rate_hz}).form == clip_form(4800, 16000)


def test_a_rate_that_cannot_be_meant_is_refused(tones, motions, tmp_path):
    with pytest.raises(InputError, match="this is series data"):
        list_material(motions, DataOptions(sample_rate=50), tmp_path)
    with pytest.raises(InputError, match="in hertz"):
        list_material(tones, DataOptions(sample_rate=16), tmp_path)
