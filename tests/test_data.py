import io
import shutil
import tarfile
from collections import Counter

import numpy as np
import pytest
import soundfile

from host.data.catalogue import PARTS, catalogue
from host.data.dataset import decode_dataset
from host.data.sources import data_folder
from host.data.splitting import split_catalogue
from host.errors import InputError


def names(folder, classes=None):
    split = split_catalogue(catalogue(folder, classes))
    return {part: {f"{entry.word}/{entry.path.name}" for entry in split.entries[part]} for part in PARTS}


def test_speakers_stay_within_one_part(tones):
    speakers = [{name.partition("/")[2].partition("_")[0] for name in part} for part in names(tones).values()]
    assert all(speakers)
    assert sum(map(len, speakers)) == len(set.union(*speakers)) == 10


@pytest.mark.parametrize(
    "text",
    [
        "low/s1_nohash_0.wav\nhigh/s1_nohash_0.wav\n",
        "\ufeffFiles\r\n\r\n.\\Low\\s1_nohash_0.OGG \r\nhigh/s1_nohash_0.wav",
    ],
)
def test_a_given_test_list_is_honoured(tones, text):
    (tones / "testing_list.txt").write_text(text, encoding="utf-8")
    parts = names(tones)
    assert parts["test"] == {"low/s1_nohash_0.wav", "high/s1_nohash_0.wav"}
    assert parts["validation"]


def test_folders_named_after_parts_are_honoured(tones, tmp_path):
    for path in list(tones.rglob("*.wav")):
        target = tmp_path / "parts" / ("Test" if path.name.startswith("s3") else "train") / path.parent.name
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    assert names(tmp_path / "parts")["test"] == {f"{c}/s3_nohash_{n}.wav" for c in ("high", "low") for n in (0, 1)}


def test_mess_and_copies_change_nothing(tones):
    before = names(tones)
    (tones / ".git").mkdir()
    for name in (".DS_Store", "._s0_nohash_0.wav", "Thumbs.db", "notes.TXT"):
        (tones / "low" / name).write_text("not audio")
    shutil.copy(tones / "low" / "s0_nohash_0.wav", tones / "low" / "z copy.WAV")
    assert names(tones) == before


def test_one_recording_in_two_classes_is_refused(tones):
    shutil.copy(tones / "low" / "s0_nohash_0.wav", tones / "high" / "stray.wav")
    with pytest.raises(InputError, match=r"stray\.wav"):
        names(tones)


def test_unknown_and_silence_are_as_frequent_as_a_keyword(tones, tmp_path):
    random = np.random.default_rng(1)
    for folder, count, samples in (("other", 90, 4800), ("_background_noise_", 1, 80_000)):
        (tones / folder).mkdir()
        for index in range(count):
            soundfile.write(tones / folder / f"{index}.wav", random.normal(0, 0.1, samples), 16000)
    found = catalogue(tones, ["low", "high", "_silence_", "_unknown_"])
    dataset = decode_dataset(found, split_catalogue(found), tmp_path)
    for part in ("validation", "test"):
        counts = Counter(dataset.targets(part).tolist())
        assert len(counts) == 4 and len(set(counts.values())) == 1
        assert dataset.clips(part).any(axis=1).all()


def test_rate_channels_and_format_do_not_matter(tones, tmp_path):
    for path in list(tones.rglob("*.wav")):
        path.unlink()
    tone = 0.5 * np.sin(2 * np.pi * 500 * np.arange(22050) / 44100)
    soundfile.write(tones / "low" / "é b.FLAC", np.stack([tone, tone], axis=1), 44100, format="FLAC", subtype="PCM_24")
    found = catalogue(tones, None)
    (clip,) = decode_dataset(found, split_catalogue(found), tmp_path).clips("train")
    assert clip[200:-200] == pytest.approx(16384 * np.sin(2 * np.pi * 500 * np.arange(8000) / 16000)[200:-200], abs=20)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_equals_its_folder(tones, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path, "tones")
    assert names(data_folder(tmp_path / archive, tmp_path)) == names(tones)


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    with pytest.raises(InputError, match="outside"):
        data_folder(tmp_path / "bad.tar", tmp_path)
    assert not (tmp_path / "escaped").exists()
