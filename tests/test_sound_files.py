"""Sound as recorders and converters leave it."""

import av
import numpy as np
import pytest
import soundfile

from host.data.splitting import split_catalogue
from host.kinds.audio.reading import AudioReader, read_recording
from host.records.errors import InputError
from tests.support import decoded, examples, listed

TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(8000) / 16000)


@pytest.mark.parametrize("samples", [np.stack([TONE, -TONE], axis=1), np.rint(32768 * TONE), 32768 * TONE])
def test_opposite_phase_and_16_bit_values_as_floats(tmp_path, samples):
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    assert read_recording(tmp_path / "a.wav", 16000).samples == pytest.approx(32768 * TONE, abs=1)


def test_floats_of_no_known_scale_are_asked_about(tmp_path):
    soundfile.write(tmp_path / "a.wav", 17 * TONE, 16000, "FLOAT")
    with pytest.raises(InputError, match="scale them"):
        read_recording(tmp_path / "a.wav", 16000)
    with pytest.raises(InputError, match="scale them"):
        listed({"x": 17 * np.stack([TONE, -TONE]), "y": [0, 1], "sample_rate": 16000})


def test_a_phones_recording(tmp_path):
    with av.open(tmp_path / "a.m4a", "w") as file:
        stream = file.add_stream("aac", rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(TONE[None].astype(np.float32), format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 16000, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert np.corrcoef(read_recording(tmp_path / "a.m4a", 16000).samples[:8000], TONE)[0, 1] > 0.95


def test_a_flac_that_does_not_state_its_length(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", TONE, 16000)
    content = bytearray(path.read_bytes())
    content[22:42] = bytes(20)  # the count of samples and the checksum, which a pipe cannot go back to
    path.write_bytes(content)
    assert AudioReader([path], None).examples(str(path), "test")[0] == pytest.approx(32768 * TONE, abs=1)


def test_a_list_of_other_files_is_not_followed(tmp_path):
    soundfile.write(tmp_path / "a.flac", TONE, 16000)
    (tmp_path / "b.m4a").write_text("ffconcat version 1.0\nfile a.flac\n")
    with pytest.raises(InputError, match="no known audio format"):
        read_recording(tmp_path / "b.m4a", 16000)


def test_one_recording_in_two_formats_stays_in_one_part(tones):
    for index, path in enumerate(sorted(tones.rglob("*.wav"))):
        path = path.rename(path.with_name(f"take{index}.wav"))
        soundfile.write(path.with_suffix(".flac"), *soundfile.read(path))
    parts = split_catalogue(listed(tones)).entries.values()
    stems = [{entry.name.rpartition(".")[0] for entry in entries} for entries in parts]
    assert all(stems) and sum(map(len, stems)) == 40


@pytest.mark.parametrize("starts_s", [[0], [2.7], [5.5], [0.8, 4.1]])
def test_the_clip_lies_around_the_sound(tmp_path, starts_s):
    samples = np.random.default_rng(0).normal(0, 0.01, 6 * 16000)
    for start_s in starts_s:
        samples[round(start_s * 16000) :][:8000] += TONE
    (folder := tmp_path / "words" / "a").mkdir(parents=True)
    soundfile.write(folder / "0.wav", samples, 16000)
    clips = examples(decoded(folder.parent, tmp_path), "train") / 32768
    assert (clips**2).sum(axis=1) == pytest.approx([TONE @ TONE] * len(starts_s), rel=0.02)


def test_a_bang_in_one_of_many_steady_recordings_costs_no_clips(tmp_path):
    (folder := tmp_path / "fans" / "a").mkdir(parents=True)
    for index, samples in enumerate(np.random.default_rng(0).normal(0, 0.01, (6, 6 * 16000))):
        if index == 0:
            samples[:8000] += TONE
        soundfile.write(folder / f"{index}.wav", samples, 16000)
    assert sum(decoded(folder.parent, tmp_path).counts.values()) == 36
