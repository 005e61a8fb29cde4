"""From recordings to a detector."""

import json
import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest
import soundfile

import evoboard
from host.records.errors import InputError
from host.search.settings import load_settings
from host.tasks.detect import Detect
from host.tasks.detect.labels import read_marks
from host.tasks.detect.streams import Streams
from tests.microphone import listen_in_renode
from tests.support import as_json, assert_refused, command, decoded

RATE_HZ = 16_000
TUNES = {"rise": (500, 900, 1500), "fall": (1500, 900, 500)}
SPACE = """
body_genes = [3, 3]
head_genes = [0, 0]
max_genes = 5
[rules]
start = ["stream_mel"]
stream_mel = ["convolution"]
convolution = ["separable"]
separable = ["separable", "each_step"]
each_step = ["end"]
[genes]
stream_mel = { sample_rate = [8000], window_ms = [32], hop_ms = [20], bands = [16] }
convolution = { channels = [16], kernel = [3], stride = [2] }
separable = { channels = [16], kernel = [9], stride = [1], dilation = [1], skip = [1] }
each_step = { steps_per_call = [2], smoothing = [2] }
"""


def notes(pitches_hz, random):
    pitch_hz = np.repeat(pitches_hz, round(random.uniform(0.17, 0.22) * RATE_HZ)) * random.uniform(0.95, 1.05)
    return 0.2 * np.sin(2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ)


def hiss(seconds, random):
    return random.normal(0, 0.002, round(seconds * RATE_HZ))


def chatter(seconds, random):
    sound = hiss(seconds, random)
    for start in range(0, len(sound) - RATE_HZ, RATE_HZ):
        other = notes(random.choice([300, 2200, 3000], 3), random)
        sound[start : start + len(other)] += other
    return sound


def stream_with(tunes, random):
    """With the time at which each tune ends."""
    pieces, ends_s = [], []
    for tune in tunes:
        pieces += [chatter(3, random), hiss(0.5, random), notes(TUNES[tune], random)]
        ends_s.append(sum(map(len, pieces)) / RATE_HZ)
        pieces.append(hiss(0.5, random))
    return np.concatenate(pieces), ends_s


def write_takes(root, count=24):
    random = np.random.default_rng(0)
    for tune, pitches_hz in TUNES.items():
        (root / tune).mkdir(parents=True)
        for index in range(count):
            take = [
                hiss(random.uniform(0.2, 1.5), random),
                notes(pitches_hz, random),
                hiss(random.uniform(0.2, 1), random),
            ]
            soundfile.write(root / tune / f"{index}.wav", np.concatenate(take), RATE_HZ)
    return root


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = write_takes(tmp_path_factory.mktemp("data"))
    soundfile.write(root / "chatter.flac", chatter(150, np.random.default_rng(1)), RATE_HZ)
    return root


@pytest.fixture(scope="module")
def summary(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    (folder / "space.toml").write_text(SPACE)
    (folder / "short.toml").write_text(
        "space = 'space.toml'\nboard = 'virtual'\nworkers = 1\n[training]\nepochs = 5\n[evolution]\nfinalists = 0"
    )
    search = ("--detect", "Rise,fall", "--max-load", 2, "--candidates", 1, "--config", folder / "short.toml")
    return as_json(command("evolve", data, *search, "--out", folder / "run", "--json"))


@pytest.mark.xdist_group("detector")
def test_a_search_gives_a_detector_and_says_how_little_shows_its_rate(summary, data):
    best, run = summary["best"], summary["folder"]
    assert best["test_missed_share"] == 0 and best["test_false_alarms_per_hour"] == 0 and best["test_hours"] < 0.02
    assert -200 < best["delay_ms"] < 300 and best["load_percent"] < 2 and best["mean_current_ma"] > 0
    assert best["cycles_per_s"] == round(12.5 * best["cycles"]) and best["ram_bytes"] < 12_000
    text = Path(run, "report.html").read_text(encoding="utf-8")
    assert "too few to show" in text and "podcasts" in text and 'id="trade_off"' in text
    scores = evoboard.evaluate(f"{run}/best.tflite", data)
    assert (scores["part"], scores["hours"], scores["events"]) == ("test", best["test_hours"], best["test_events"])
    assert evoboard.pick(run, max_load=2)["id"] == best["id"]
    assert evoboard.bench(f"{run}/best.tflite", board="virtual")["cycles_per_s"] == best["cycles_per_s"]


@pytest.mark.xdist_group("detector")
def test_events_in_a_new_recording_are_listed_and_scored(summary, tmp_path):
    model, tunes = f"{summary['folder']}/best.tflite", ["rise", "fall", "fall", "rise"]
    sound, ends_s = stream_with(tunes, np.random.default_rng(2))
    soundfile.write(tmp_path / "day.wav", sound + 0.1, RATE_HZ)
    (found,) = as_json(command("predict", model, tmp_path / "day.wav", "--json"))["files"]
    assert [event["label"].lower() for event in found["events"]] == tunes
    assert [event["time_s"] for event in found["events"]] == pytest.approx(ends_s, abs=0.35)

    unlabelled = evoboard.evaluate(model, tmp_path / "day.wav")
    assert (unlabelled["missed_share"], unlabelled["false_alarms"]) == (None, 4)
    assert "day.wav" in command("evaluate", model, tmp_path / "day.wav").stdout
    marks = [f"{end - 0.6}\t{end}\t{tune}" for end, tune in zip(ends_s[:3], tunes, strict=False)]
    (tmp_path / "day.txt").write_text("\n".join([*marks, "1\t1.5\trise"]))
    scores = evoboard.evaluate(model, tmp_path)
    assert (scores["events"], scores["missed_share"], scores["false_alarms"]) == (4, 0.25, 1)
    assert scores["false_alarm_places"][0]["time_s"] == pytest.approx(ends_s[3], abs=0.35)


@pytest.mark.xdist_group("detector")
def test_a_detector_is_retrained_from_its_file_alone(summary, data, tmp_path):
    shutil.copy(f"{summary['folder']}/best.tflite", tmp_path)
    briefly = {"training": {"epochs": 1, "learning_rate": 1e-4}, "evolution": {"finalists": 0}, "board": "virtual"}
    result = evoboard.retrain(tmp_path / "best.tflite", data, out=tmp_path / "new", **briefly)
    best, previous = result["best"], result["previous"]
    assert best["genome"] == summary["best"]["genome"] and result["search"]["classes"] == summary["search"]["classes"]
    assert best["test_missed_share"] == previous["test_missed_share"] == 0
    assert best["cycles_per_s"] == pytest.approx(previous["cycles_per_s"], rel=0.02)


@pytest.mark.xdist_group("detector")
def test_the_example_hears_through_a_microphone(firmware, summary, tmp_path):
    sound, ends_s = stream_with(["fall", "rise"], np.random.default_rng(3))
    evoboard.export(f"{summary['folder']}/best.tflite", tmp_path)
    heard = listen_in_renode(tmp_path, (sound * 32768).astype(np.int16))
    assert heard == [("fall", pytest.approx(ends_s[0], abs=0.35)), ("Rise", pytest.approx(ends_s[1], abs=0.35))]


def test_all_sound_is_used_once_and_words_are_found_in_their_takes(data, tmp_path):
    streams = Streams(decoded(data, tmp_path, detect=["rise"]))
    total_s = sum(soundfile.info(path).duration for path in data.rglob("*.*"))
    assert streams.seconds(recording.span for recording in streams.recordings) == pytest.approx(total_s)
    assert [r.part for r in streams.recordings if r.name == "chatter.flac"] == ["train", "validation", "test"]
    for event in streams.events("train"):
        loud = np.flatnonzero(np.abs(streams.read(event.take)) > 2000) + event.take[0]
        assert event.span == pytest.approx((loud[0], loud[-1]), abs=0.04 * RATE_HZ)


@pytest.mark.parametrize("text", ["", "rise, said twice"])
def test_a_take_stays_an_event_beside_a_text_without_labels(tmp_path, text):
    folder = write_takes(tmp_path / "data", count=8)
    (folder / "rise" / "0.txt").write_text(text)
    dataset = decoded(folder, tmp_path, detect=["rise"])
    assert sum(dataset.counts.values()) == 8 and "0.txt" in dataset.notes[-1]


def test_the_default_space_reaches_over_a_long_phrase(tmp_path):
    random = np.random.default_rng(0)
    (folder := tmp_path / "data" / "phrase").mkdir(parents=True)
    for index in range(8):
        take = [hiss(1, random), notes(TUNES["rise"] * 4, random), hiss(1, random)]
        soundfile.write(folder / f"{index}.wav", np.concatenate(take), RATE_HZ)
    dataset = decoded(folder.parent, tmp_path, detect=["phrase"])
    pool = load_settings(None, {"detect": ["phrase"]}).plan(dataset, 1).pool
    reaches_s = [0.02 * Detect().network(pool.random_genome(Random(n)), dataset).reach_frames for n in range(9)]
    assert np.median(reaches_s) > 3


def test_one_long_labelled_recording_is_enough_and_no_cut_goes_through_an_event(tmp_path):
    (folder := tmp_path / "data").mkdir()
    sound, ends_s = stream_with(["rise", "fall"] * 20, np.random.default_rng(0))
    soundfile.write(folder / "long.wav", sound, RATE_HZ)
    lines = [f"{end - 0.3:.3f}\t{end - 0.3:.3f}\t{('rise', 'fall')[i % 2]}" for i, end in enumerate(ends_s)]
    (folder / "long.txt").write_text("\n".join(lines))
    dataset = decoded(folder, tmp_path, detect=["rise"])
    streams = Streams(dataset)
    assert list(dataset.counts.values()) == [14, 3, 3] and "'fall'" in dataset.notes[-2]
    events = [(recording, event) for recording in streams.recordings for event in recording.events]
    assert [event.span[1] / RATE_HZ for _, event in events] == pytest.approx(ends_s[::2], abs=0.04)
    assert all(r.span[0] <= event.take[0] < event.take[1] <= r.span[1] for r, event in events)


@pytest.mark.parametrize(
    "text",
    [
        "1.5\t2.25\they you\n",
        "\ufeffMy labels\r\n\r\n1,500000\t2,250000\they you\r\n\\\t100.0\t900.0\r\n",
        'start;end;label\n1.5;2.25;"hey you"\n;;\n',
        "1.5,2.25,hey you",
        " 1.5  2.25  hey you ",
    ],
)
def test_label_files_are_read_however_they_were_saved(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8", newline="")
    assert [(mark.start_s, mark.end_s, mark.text) for mark in read_marks(tmp_path / "a.txt")] == [
        (1.5, 2.25, "hey you")
    ]


@pytest.mark.parametrize("text", ["1\t2\ta\nsoon\t3\ta", "2\t1\ta", "0:01.5\t0:02.0\ta", "n/a\t2.25\ta\n3\t4\ta"])
def test_a_bad_label_is_named(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=r"a\.txt, line"):
        read_marks(tmp_path / "a.txt")


def test_what_a_detector_lacks_is_named(data, motions, tmp_path):
    def evolve(folder, *arguments):
        return command("evolve", folder, *arguments, "--board", "virtual", "--workers", 1, "--out", tmp_path / "run")

    assert_refused(evolve(data, "--detect", "rice"), "did you mean 'rise'")
    assert_refused(evolve(data, "--max-load", 4), "--detect")
    assert_refused(evolve(motions, "--detect", "quick"), "--sample-rate")
    shutil.copytree(data / "rise", tmp_path / "alone" / "rise")
    assert_refused(evolve(tmp_path / "alone", "--detect", "rise"), "what not to report", "podcasts")
    shutil.copy(data / "chatter.flac", tmp_path / "alone" / "rise")
    assert_refused(evolve(tmp_path / "alone", "--detect", "rise"), "chatter.flac", "label file")


def test_a_jolt_is_found_among_sensor_rows(tmp_path):
    random = np.random.default_rng(0)

    def walking(rows, jolt_at=None):
        values = np.sin(np.arange(rows)[:, None] / 5 + random.uniform(0, 6, 3)) + random.normal(0, 0.1, (rows, 3))
        if jolt_at:
            values[jolt_at : jolt_at + 30, 2] += 6 * np.hanning(30)
        return values + np.array([0, 0, 9.8])

    for folder, count in (("fall", 20), ("normal", 10)):
        (tmp_path / "data" / folder).mkdir(parents=True)
        for index in range(count):
            values = walking(300, random.integers(50, 220)) if folder == "fall" else walking(2000)
            np.savetxt(tmp_path / "data" / folder / f"{index}.csv", values, "%.3f", ",", header="x,y,z", comments="")
    short = {"training": {"epochs": 3}, "evolution": {"finalists": 0}, "workers": 1, "quiet": True}
    search = {"detect": ["fall"], "sample_rate": 50, "candidates": 1, "board": "virtual", "out": tmp_path / "run"}
    assert evoboard.evolve(tmp_path / "data", **search, **short)["best"]["test_missed_share"] == 0
    np.savetxt(tmp_path / "new.csv", walking(3000, 1000)[:, ::-1], "%.3f", ";", header="z;y;x", comments="")
    (found,) = evoboard.predict(tmp_path / "run" / "best.tflite", tmp_path / "new.csv")["files"]
    assert found["events"] == [{"label": "fall", "time_s": pytest.approx(20.6, abs=0.6)}]
    evoboard.export(tmp_path / "run" / "best.tflite", tmp_path / "c")
    assert "int model_listen(const float *" in (tmp_path / "c" / "model.h").read_text()
    assert json.loads((tmp_path / "c" / "model.json").read_text())["sample_rate"] == 50
