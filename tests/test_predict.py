"""The device's answers for files, folders, rows and arrays."""

import numpy as np
import pytest
import soundfile
from PIL import Image

import evoboard
from codegen.native import NativeModel
from tests.models import raw_inputs, saved
from tests.support import as_json, assert_refused, command


def write_rows(path, rows, header="x,y,z"):
    np.savetxt(path, rows, "%.9g", ",", header=header, comments="")


WRITERS = {
    "words": ("wav", lambda path, clip: soundfile.write(path, clip, 16000)),
    "motions": ("csv", write_rows),
    "vibration": ("csv", lambda path, rows: write_rows(path, rows, "")),
    "table": ("csv", write_rows),
    "unnamed table": ("csv", lambda path, rows: write_rows(path, rows, "")),
    "images": ("png", lambda path, pixels: Image.fromarray(pixels).save(path)),
}


def figures(answer):
    return [answer["value"]] if "value" in answer else [256 * score - 128 for score in answer["scores"].values()]


@pytest.mark.parametrize("name", WRITERS)
def test_a_folder_a_list_and_arrays_give_the_outputs_of_the_device(tmp_path, name):
    (model, graph), (suffix, write) = saved(name, tmp_path), WRITERS[name]
    inputs, folder = raw_inputs(graph, 3), tmp_path / "new"
    (folder / "deeper").mkdir(parents=True)
    (folder / "README.md").write_text("Recorded on Monday.")
    paths = [folder / f"0.{suffix}", folder / f"1.{suffix}", folder / "deeper" / "2.npy"]
    write(paths[0], inputs[0])
    write(paths[1], inputs[1])
    np.save(paths[2], inputs[2])
    expected = NativeModel(graph).run([inputs])[0].reshape(3, -1).tolist()
    result = evoboard.predict(model, folder)
    assert [answer["file"] for answer in result["files"]] == list(map(str, paths))
    assert list(map(figures, result["files"])) == expected
    assert "README.md" in result["notes"][0]
    assert list(map(figures, evoboard.predict(model, paths[:2], inputs[2])["files"])) == expected


def test_each_row_of_a_table_gets_an_answer_by_the_names_of_its_columns(tmp_path):
    model, graph = saved("table", tmp_path)
    rows = raw_inputs(graph, 4)
    lines = [f"unit {index},{z:.9g},,{x:.9g},{y:.9g}" for index, ((x, y, z),) in enumerate(rows)]
    (tmp_path / "new.csv").write_text("\n".join(["name,Z,price,x,y", *lines, ""]))
    answers = as_json(command("predict", model, tmp_path / "new.csv", "--json"))["files"]
    expected = NativeModel(graph).run([rows])[0].ravel().tolist()
    assert [(answer["row"], answer["value"]) for answer in answers] == list(enumerate(expected, 1))
    (tmp_path / "new.csv").write_text("x,y\n1,2\n")
    assert_refused(command("predict", model, tmp_path / "new.csv"), "no column 'z'")


def test_a_column_that_counts_or_rests_is_still_an_input_of_a_table(tmp_path):
    model, graph = saved("unnamed table", tmp_path)
    rows = np.stack([np.arange(40), np.ones(40), np.cos(np.arange(40) ** 2)], axis=1).astype(np.float32)
    write_rows(tmp_path / "new.csv", rows, "a,b,c")
    expected = NativeModel(graph).run([rows])[0].reshape(40, -1).tolist()
    assert list(map(figures, evoboard.predict(model, tmp_path / "new.csv")["files"])) == expected


@pytest.mark.parametrize("name", ["wake word", "gesture"])
def test_a_detector_takes_a_recording_as_an_array(tmp_path, name):
    model, graph = saved(name, tmp_path)
    (answer,) = evoboard.predict(model, np.concatenate(raw_inputs(graph, 5)))["files"]
    assert [event["time_s"] for event in answer["events"]] == [0.08 if name == "wake word" else 0.16]


@pytest.mark.parametrize(
    ("name", "example", "cause"),
    [
        ("table", np.ones(4), "the model takes rows of x, y, z"),
        ("motions", np.ones((20, 2)), "the model takes windows of 20 rows"),
        ("words", np.ones((2, 4000)), "not one example"),
        ("images", np.full((12, 10, 3), np.nan), "finite"),
        ("gesture", np.ones((20, 2)), "takes 3 columns"),
    ],
)
def test_an_example_that_does_not_fit_is_refused(tmp_path, name, example, cause):
    with pytest.raises(evoboard.InputError, match=cause):
        evoboard.predict(saved(name, tmp_path)[0], example)


def test_a_folder_without_data_is_refused(tmp_path):
    with pytest.raises(evoboard.InputError, match="no files of audio data"):
        evoboard.predict(saved("words", tmp_path)[0], tmp_path)
