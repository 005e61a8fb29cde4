import hashlib
import io
import shutil
import tarfile
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import soundfile

from host.data import download
from host.data.dataset import PARTS
from host.data.sources import data_folder
from host.data.splitting import split_catalogue
from host.records.errors import InputError
from host.tasks.classify.lesson import word_turns
from tests.support import decoded, examples, listed


def names(folder, classes=None):
    split = split_catalogue(listed(folder, classes=classes))
    return {part: {"/".join(Path(entry.name).parts[-2:]) for entry in split.entries[part]} for part in PARTS}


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


def test_one_recording_in_two_classes_is_left_out_and_named(tones):
    shutil.copy(tones / "low" / "s0_nohash_0.wav", tones / "high" / "stray.wav")
    assert not {"high/stray.wav", "low/s0_nohash_0.wav"} & set.union(*names(tones).values())
    assert "stray.wav" in split_catalogue(listed(tones)).notes[-1]


def test_the_recordings_of_a_single_speaker_are_split_one_by_one(tones):
    for index, path in enumerate(list(tones.rglob("*.wav"))):
        path.rename(path.with_name(f"me_nohash_{index}.wav"))
    assert all(names(tones).values()) and "too few speakers" in split_catalogue(listed(tones)).notes[0]


def test_unknown_and_silence_are_as_frequent_as_a_keyword(tones, tmp_path):
    random = np.random.default_rng(1)
    for folder, count, samples in (("other", 90, 4800), ("_background_noise_", 1, 80_000)):
        (tones / folder).mkdir()
        for index in range(count):
            soundfile.write(tones / folder / f"{index}.wav", random.normal(0, 0.1, samples), 16000)
    dataset = decoded(tones, tmp_path, classes=["low", "high", "_silence_", "_unknown_"])
    for part in ("validation", "test"):
        counts = Counter(dataset.targets(part).tolist())
        assert len(counts) == 4 and len(set(counts.values())) == 1
        assert examples(dataset, part).any(axis=1).all()


def test_rare_words_of_unknown_are_drawn_more_often(tones, tmp_path):
    random = np.random.default_rng(1)
    for word, count in (("frequent", 48), ("rare", 6)):
        (tones / word).mkdir()
        for index in range(count):
            soundfile.write(tones / word / f"{index}.wav", random.normal(0, 0.1, 4800), 16000)
    dataset = decoded(tones, tmp_path, classes=["low", "high", "_unknown_"])
    words = dataset.origins("train").words
    turns = dict(zip(words, word_turns(dataset), strict=True))
    assert turns["low"] == turns["high"] == 1 and turns["rare"] > 2
    assert turns["rare"] / turns["frequent"] == pytest.approx((words.count("frequent") / words.count("rare")) ** 0.5)


def test_rate_channels_and_format_do_not_matter(tones, tmp_path):
    for path in list(tones.rglob("*.wav")):
        path.unlink()
    tone = 0.5 * np.sin(2 * np.pi * 500 * np.arange(22050) / 44100)
    soundfile.write(tones / "low" / "é b.FLAC", np.stack([tone, tone], axis=1), 44100, format="FLAC", subtype="PCM_24")
    (clip,) = examples(decoded(tones, tmp_path), "train")
    assert clip == pytest.approx(32768 * tone, abs=1)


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


def test_the_same_sound_in_another_format_does_not_train_when_it_tests(tones, tmp_path):
    (tones / "testing_list.txt").write_text("low/s1_nohash_0.wav")
    before = decoded(tones, tmp_path).counts
    soundfile.write(tones / "low" / "again.flac", *soundfile.read(tones / "low" / "s1_nohash_0.wav", dtype="int16"))
    after = decoded(tones, tmp_path)
    assert sum(after.counts.values()) == sum(before.values()) and "1 example repeats" in after.notes[-1]


def test_long_recordings_become_clips_that_stay_together(tmp_path):
    random = np.random.default_rng(0)
    for index in range(16):
        (folder := tmp_path / "long" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{index}.wav", random.normal(0, 0.1, 8000 * 12), 8000)
    dataset = decoded(tmp_path / "long", tmp_path)
    assert dataset.form.shape == (16000,) and sum(dataset.counts.values()) == 16 * 12
    assert all(count % 12 == 0 for count in dataset.counts.values())


@pytest.mark.parametrize(
    ("pattern", "groups"),
    [("Subject-{0}_walk{1}", 6), ("P{0:02}_{1}", 6), ("user_{2}_{1}", 6), ("{2}/take{1}", 6), ("subway_{0}_{1}", 0)],
)
def test_people_are_recognised_in_names(tones, pattern, groups):
    for index, path in enumerate(sorted(tones.rglob("*.wav"))):
        target = path.parent / (
            pattern.format(index % 6, index, ["al", "bo", "cy", "di", "ed", "flo"][index % 6]) + ".wav"
        )
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
    assert len({entry.group for entry in listed(tones).entries} - {None}) == groups


def test_a_named_data_set_is_downloaded_once_and_checked(tones, tmp_path, monkeypatch, capsys):
    archive = Path(shutil.make_archive(tmp_path / "served" / "words", "gztar", tones))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
            monkeypatch.setenv("EVOBOARD_CACHE", str(tmp_path / "cache"))
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            monkeypatch.delenv("EVOBOARD_MIRROR", raising=False)
            monkeypatch.setitem(download.PUBLIC_DATA, "words", download.PublicData(url, "0" * 64))
            with pytest.raises(InputError, match="wrong checksum"):
                listed("words", tmp_path)
            assert not list((tmp_path / "cache").rglob("*.gz"))
            checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
            monkeypatch.setitem(download.PUBLIC_DATA, "words", download.PublicData(url, checksum))
            assert listed("words", tmp_path).fingerprint == listed(tones).fingerprint
            assert "100%" in capsys.readouterr().err
        finally:
            server.shutdown()
    assert listed("words", tmp_path).fingerprint == listed(tones).fingerprint
