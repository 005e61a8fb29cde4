"""Folders, logs and tables as other tools leave them."""

import json
import shutil
from collections import Counter
from random import Random

import cbor2
import numpy as np
import pytest
from PIL import Image

import evoboard
from host.data.dataset import PARTS
from host.records.errors import InputError
from host.search.settings import Settings
from host.tasks import TASKS
from tests.support import decoded, examples, listed, small_model

RANDOM = np.random.default_rng(0)


def pictures(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(RANDOM.integers(256, size=(4, 4), dtype=np.uint8)).save(root / name)
    return root


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("{word}/{part}/0.png", ("train", "val", "test")),
        ("{part}/{word}/0.png", ("training_set", "Validation-Data", "testset")),
        ("{part}/{word}/0.png", ("seg_train", "dev", "seg_test", "pred")),
        ("{part}/{word}.1abc.png", ("training", "validation", "testing")),
    ],
)
def test_a_given_split_is_found(tmp_path, pattern, parts):
    found = listed(pictures(tmp_path, *(pattern.format(word=word, part=part) for word in "ab" for part in parts)))
    assert found.labels == ["a", "b"] and found.given_parts == {"validation", "test"}
    assert Counter(entry.part for entry in found.entries) == {None: 2, "validation": 2, "test": 2}
    assert not any(entry.group for entry in found.entries)
    assert ("pred" in parts) == any("pred" in note for note in found.notes)


def test_a_train_may_be_a_class_and_half_a_split_is_asked_about(tmp_path):
    assert listed(pictures(tmp_path / "1", "train/x/0.png", "bus/x/0.png", "car/x/0.png")).labels[-1] == "train"
    with pytest.raises(InputError, match="--classes"):
        listed(pictures(tmp_path / "2", "train/a/0.png", "train/b/0.png", "test/0.png"))


def test_within_a_class_dev_may_be_a_person_and_half_a_split_is_asked_about(tmp_path):
    found = listed(pictures(tmp_path / "1", "a/ann/0.png", "a/bob/0.png", "a/dev/0.png"))
    assert {entry.group for entry in found.entries} == {"ann", "bob", "dev"}
    with pytest.raises(InputError, match="folder called train"):
        listed(pictures(tmp_path / "2", "a/0.png", "a/test/0.png"))


def test_each_name_is_one_person_in_any_alphabet(tmp_path):
    names = ("émile", "e\u0301mile", "jürgen", "jörg", "józef", "李")
    found = listed(pictures(tmp_path, *(f"a/user_{name}_{index}.png" for index, name in enumerate(names))))
    assert {entry.group for entry in found.entries} == {"émile", "jürgen", "jörg", "józef", "李"}


def test_empty_files_links_and_runs(tmp_path):
    root = pictures(tmp_path / "data", "a/0.png", "b/0.png")
    (root / "a" / "more").symlink_to(pictures(tmp_path / "elsewhere", "1.png"))
    (root / "a" / "loop").symlink_to(root)
    (root / "runs" / "data-123456").mkdir(parents=True)
    for name in ("a/empty.png", "b/empty.png", "runs/data-123456/run.sqlite"):
        (root / name).touch()
    found = listed(root)
    assert found.labels == ["a", "b"] and len(found.entries) == 3 and "2 files are empty" in found.notes[0]


@pytest.mark.parametrize("spelling", ["thermal", "ten bits", "white on clear"])
def test_contrast_is_kept(tmp_path, spelling):
    pattern = np.arange(256).reshape(16, 16)
    pixels = {
        "thermal": (29_000 + 4 * pattern).astype(np.uint16),
        "ten bits": (1 + 4 * pattern).astype(np.uint16),
        "white on clear": np.dstack([np.full((16, 16, 3), 255), pattern]).astype(np.uint8),
    }[spelling]
    (folder := tmp_path / "images" / "a").mkdir(parents=True)
    Image.fromarray(pixels).save(folder / "0.png")
    dataset = decoded(folder.parent, tmp_path)
    assert np.array_equal(examples(dataset, "train")[0, :, :, 0], pattern)
    if dataset.form.pixel_range:  # a model's range holds for other images too
        Image.fromarray(pixels[:8]).save(folder / "0.png")
        assert examples(decoded(folder.parent, tmp_path, model_form=dataset.form), "train").max() == 127


def test_equal_rows_of_a_table_all_count(tmp_path):
    x = RANDOM.integers(3, size=(300, 3))
    dataset = decoded({"x": x, "y": (x[:, 0] + RANDOM.integers(2, size=300)) // 2}, tmp_path)
    assert sum(dataset.counts.values()) == 300 and min(dataset.counts.values()) > 40


def test_evaluate_scores_copies_too(tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(small_model())
    x = RANDOM.normal(0, 0.3, (30, 9, 7, 3))
    assert evoboard.evaluate(model, {"x": np.concatenate([x, x[:5]]), "y": np.arange(35) % 5})["examples"] == 35


def test_evaluate_caps_no_class(tones, tmp_path):
    model = untrained_classifier(tones, tmp_path, classes=["low", "_unknown_"])
    for path in sorted((tones / "low").iterdir())[2:]:
        path.unlink()
    assert evoboard.evaluate(model, tones)["examples"] == 22
    shutil.rmtree(tones / "low")
    assert evoboard.evaluate(model, tones)["examples"] == 20


def untrained_classifier(data, folder, **options):
    dataset = decoded(data, folder, **options)
    genome = Settings().plan(dataset, 1).pool.random_genome(Random(1))
    (folder / "m.tflite").write_bytes(TASKS[dataset.task].untrained_model(genome, dataset))
    return folder / "m.tflite"


def log(labels, rows=300, name="label"):
    """The signal's level is its label's place in the alphabet."""
    cells = [(label, ord(label or "z") - ord("a") + RANDOM.normal(0, 0.05)) for label in labels for _ in range(rows)]
    return f"timestamp,x,{name}\n" + "".join(f"{20 * row},{x:.4f},{label}\n" for row, (label, x) in enumerate(cells))


def assert_windows_have_their_class(dataset):
    assert dataset.labels == ["a", "b"] and dataset.form.columns == ("x",) and dataset.form.row_rate_hz == 50
    for part in PARTS:
        assert set(dataset.targets(part)) == {0, 1}
        assert np.all(np.abs(examples(dataset, part)[:, :, 0] - dataset.targets(part)[:, None]) < 0.4)


def test_one_log_with_a_column_of_classes(tmp_path):
    (path := tmp_path / "log.csv").write_text(log([*"ab" * 8, ""], name="doing"))
    with pytest.raises(InputError, match="--label"):
        listed(path)
    dataset = decoded(path, tmp_path, label="Doing")
    assert_windows_have_their_class(dataset)
    assert any("300 rows have nothing" in note for note in dataset.notes)
    path.write_text(log("ab", rows=3000))
    assert_windows_have_their_class(decoded(path, tmp_path))


def test_a_column_of_classes_outdoes_folders_only_if_it_says_more(tmp_path):
    for index in range(8):
        for folder, labels in ((f"days/day{index % 2}", "ab"), (f"sorted/{'xy'[index % 2]}", "ab"[index % 2])):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / f"sub_{index}.csv").write_text(log(labels))
    assert_windows_have_their_class(decoded(tmp_path / "days", tmp_path))
    assert len({entry.group for entry in listed(tmp_path / "days").entries}) == 8
    assert listed(tmp_path / "sorted").labels == ["x", "y"]


def test_spellings_of_one_class_count_as_one_unless_both_are_listed(tmp_path):
    words = ["café"] * 3 + ["CAFÉ", "cafe\u0301", "café.", "a", "A"]
    rows = np.random.default_rng(0).normal(size=(400, 2))
    lines = [f"{x:.4f},{y:.4f},{words[row % len(words)]}" for row, (x, y) in enumerate(rows)]
    (tmp_path / "t.csv").write_text("\n".join(["x,y,label", *lines]), encoding="utf-8")
    seen = evoboard.inspect(tmp_path / "t.csv")
    assert set(seen["labels"]) == {"café", "a", "A"} and "other spellings" in " ".join(seen["notes"])
    assert sum(by_label["café"] for by_label in seen["counts"].values()) == 300
    apart = evoboard.inspect(tmp_path / "t.csv", classes=["café", "CAFÉ"])
    assert sum(by_label["CAFÉ"] for by_label in apart["counts"].values()) == 50


def test_a_table_with_a_row_for_each_example(tmp_path):
    x = np.round(RANDOM.normal(size=(90, 2)), 3)
    rows = [f"{row},{a},{b},{'pq'[row // 45]}\n" for row, (a, b) in enumerate(x)]
    (path := tmp_path / "table.csv").write_text("id,a,b,species\n" + "".join(rows))
    dataset = decoded(path, tmp_path, label="species")
    assert (dataset.form.kind, dataset.form.columns, sum(dataset.counts.values())) == ("table", ("a", "b"), 90)
    dataset = decoded(path, tmp_path, target="b", task=Settings(target="b").data_options.task)
    assert dataset.form.columns == ("a",)
    pairs = {(row.item(), b) for p in PARTS for row, b in zip(examples(dataset, p), dataset.targets(p), strict=True)}
    assert pairs == {(float(np.float32(a)), b) for a, b in x}


@pytest.mark.parametrize("suffix", ["json", "cbor"])
def test_an_edge_impulse_export(tmp_path, suffix):
    values = RANDOM.normal(size=(40, 2))
    for index, name in enumerate(("training/wave.1", "training/idle.2", "testing/wrong.3")):
        payload = {"interval_ms": 16, "sensors": [{"name": "x"}, {"name": "y"}], "values": (values + index).tolist()}
        content = json.dumps({"payload": payload}).encode() if suffix == "json" else cbor2.dumps({"payload": payload})
        (path := tmp_path / "export" / f"{name}.{suffix}").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    files = [{"path": path.name, "category": "testing", "label": {"type": "label", "label": "wave"}}]
    path.with_name("info.labels").write_text(json.dumps({"version": 1, "files": files}))
    dataset = decoded(tmp_path / "export", tmp_path)
    assert (dataset.labels, dataset.form.row_rate_hz, dataset.targets("test").tolist()) == (["idle", "wave"], 62.5, [1])
    assert np.array_equal(examples(dataset, "test")[0], (values + 2).astype(np.float32))
