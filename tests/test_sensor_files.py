import json
import unicodedata
from dataclasses import replace

import numpy as np
import pytest

import evoboard
from codegen.metadata import Metadata
from codegen.tflite_reader import parse_graph
from codegen.tflite_writer import serialise_graph
from host.data.options import DataOptions
from host.kinds.series.reading import SeriesReader, read_sheets
from host.records.errors import InputError
from tests.support import decoded, examples, listed, small_model

VALUES = np.round(np.random.default_rng(0).normal(size=(12, 2)), 2)


def lines(row, header="x,y", end="\n"):
    return header + end + end.join(row.format(x, y, i, 20 * i + 1_700_000_000_000) for i, (x, y) in enumerate(VALUES))


def reader_of(tmp_path, *contents, **options):
    paths = [tmp_path / f"{index}.csv" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return SeriesReader(read_sheets(paths), DataOptions(**options))


def read(tmp_path, *contents, **options):
    return reader_of(tmp_path, *contents, **options).examples(str(tmp_path / f"{len(contents) - 1}.csv"), "test")[0]


CLEAN = lines("{0},{1}")


@pytest.mark.parametrize(
    "content",
    [
        lines("{0};{1}", "X; Y", "\r\n").replace(".", ","),
        "\ufeffWalk 3, left pocket\n\n" + lines("{0},{1}", end="\n\n") + "\n,\n",
        "Walk;;\n" + lines("{2};{0};{1}", "Zeit;x;y"),
        lines("{3}\t{0}\t{1}\t", "Timestamp (ms)\tx\ty\t"),
        lines("2026-01-01 10:00:{2:02},{0},{1},walk", "when,x,y,note"),
        lines('"{0}","{1}"', '"x","y"'),
        lines("{2},{1},{0},3", ",y,x,label"),
        lines("{3},{0},{1}", ""),
        lines("{0}   {1}", "x y"),
        lines("{0},{1}", "0,1"),
        lines("{0},{1},4,{3}", ""),
        lines("{0},{2},{1},7", "x,Nr,y,Klasse"),
        lines("{2},{0},{1}", "t,x,y") + "\nTotal,9,9",
        lines("{0},{1}", "Rate,50\n2026\nx,y"),
        lines("{0},{1}", "x,y\ng,g"),
        lines("{0},{1}", "x,y\ng,deg/s"),
        lines("{0},{1}", "# x,y"),
        lines("({0}, {1})", ""),
        lines("[{0},{1}],", ""),
        lines("{0},{1};", ""),
        lines("12:00:{2:02}.000 -> {0},{1}", ""),
        lines("12:00:{2:02}.000 -> {0}\t{1}", "11:59:59.000 -> x\ty"),
        lines("y:{1},x:{0}", "Starting"),
        lines("X = {0} Y = {1}", ""),
        CLEAN + "\n-0.",
        CLEAN + "\n1.5,-",
        lines("{0},{1}", "Température\nx,y").encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert np.array_equal(read(tmp_path, CLEAN, content), VALUES.astype(np.float32))


def test_spaces_between_thousands(tmp_path):
    assert read(tmp_path, "x;y\n0,5;1 200\n0,25;2 000,5").tolist() == [[0.5, 1200], [0.25, 2000.5]]


def test_one_column_with_decimal_commas(tmp_path):
    assert np.array_equal(read(tmp_path, lines("{0}", "x").replace(".", ",")), VALUES[:, :1].astype(np.float32))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n1.5,\n1,2", "line 14: a value is missing"),
        (CLEAN + "\n1.5,NaN", "line 14: 'NaN' is not a number"),
        (CLEAN + "\n#DIV/0!,2", "line 14: '#DIV/0!' is not a number"),
        (CLEAN + "\n1,2,3", "line 14: it has 3 values"),
        ("x,y\n1.5,oops\n" + lines("{0},{1}", ""), "line 2: 'oops'"),
        ('x,y\n"1,234",5\n"2,345",700', "decimals or thousands"),
        (lines("{0},{1}", "x,z"), "other columns"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("x;y\n608;-1.756\n1.029;-480\n", "line 3: the point in '1.029' may mark decimals or thousands"),
        (lines("{0}g,{1}"), "line 2: '0.13g' is not a number"),
        ("id,x,y\n" + "".join(f"ACC,{x},{y}\nGYR,{y},{x}\n" for x, y in VALUES), "several sensors"),
        ("id,x,y\n" + "".join(f"1,{x},{y}\n2,{y},{x}\n" for x, y in VALUES), "several sensors"),
        ("time,x,y\n" + "".join(f"{i ^ 1},{x},{y}\n" for i, (x, y) in enumerate(VALUES)), "out of order"),
        ("n,x,y\n" + "".join(f"{50 - i},{x},{y}\n" for i, (x, y) in enumerate(VALUES)), "counts down"),
        ("x,y\n", "no rows of numbers"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, CLEAN, content)


def test_subjects_stay_in_one_part_and_scaling_comes_from_training(motions, tmp_path):
    assert {entry.group for entry in listed(motions).entries} == set("01234567")
    dataset = decoded(motions, tmp_path)
    assert dataset.form.shape == (128, 3) and "by speaker or subject" in dataset.notes[0]
    assert dataset.spreads == pytest.approx(examples(dataset, "train").std(axis=(0, 1)), rel=0.02)
    assert decoded(motions, tmp_path, window=50, columns=["Z", "x"]).form.columns == ("z", "x")


def test_the_way_a_file_is_saved_changes_neither_split_nor_fingerprint(motions):
    before = listed(motions).fingerprint
    for path in list(motions.rglob("*.csv"))[::2]:
        path.with_suffix(".CSV").write_text("Run\n" + path.read_text().replace(",", ";").replace(".", ","))
        path.unlink()
    assert listed(motions).fingerprint == before


ROWS = np.arange(200)
NOISE = np.round(np.random.default_rng(1).normal(size=(200, 2)), 3)


def beside_noise(name, cells):
    return f"{name},x,y\n" + "".join(f"{cell},{x},{y}\n" for cell, (x, y) in zip(cells, NOISE, strict=True))


@pytest.mark.parametrize(
    ("name", "cells", "rate_hz"),
    [
        ("czas", 1_700_000_000 + (ROWS + 7) // 50, 50),
        ("t (s)", 1700 + ROWS // 25, 25),
        ("seq", (ROWS + 17) % 16, None),
        ("n", (ROWS + 200) % 256, None),
        ("gesture", np.full(200, 3), None),
        ("gesture", np.where((ROWS > 5) & (ROWS < 190), 2, 0), None),
        ("timestamp", 16 * ROWS, 62.5),
        ("micros", 10_000 * ROWS + ROWS % 3 * 400, 100),
        ("when", [f"2026-03-01T10:00:{row / 20:06.3f}Z" for row in ROWS], 20),
        ("when", [f"01/03/2026 {'23:59' if row < 100 else '00:00'}:{(50 + row / 10) % 60:04.1f}" for row in ROWS], 10),
    ],
)
def test_a_clock_is_known_by_how_it_moves_and_gives_the_rate(tmp_path, name, cells, rate_hz):
    form = reader_of(tmp_path, beside_noise(name, cells)).form
    assert (form.columns, form.row_rate_hz) == (("x", "y"), rate_hz)


@pytest.mark.parametrize("name", ["T", "realtime_x", "altimeter", "distance_centimeters", "time"])
def test_a_signal_may_be_named_like_a_clock(tmp_path, name):
    assert reader_of(tmp_path, beside_noise(name, NOISE[::-1, 0])).form.columns == (name, "x", "y")


def wave(rate_hz, name="time"):
    times_s = np.arange(4 * rate_hz) / rate_hz
    return f"{name},x\n" + "".join(f"{time_s:.3f},{np.sin(3 * time_s):.4f}\n" for time_s in times_s)


def test_other_rates_are_resampled_to_the_usual_one_or_the_models(tmp_path):
    wanted = read(tmp_path, wave(50))
    assert read(tmp_path, wave(50), wave(50), wave(25))[:-1] == pytest.approx(wanted[:-1], abs=0.01)
    form = reader_of(tmp_path, wave(50)).form
    assert read(tmp_path, wave(100), model_form=form) == pytest.approx(wanted, abs=0.01)
    with pytest.raises(InputError, match="unit into its name"):
        read(tmp_path, beside_noise("time", 2000 * ROWS), beside_noise("time", 4000 * ROWS))


def test_a_detector_takes_its_rate_from_the_time_stamps_unless_it_is_given(tmp_path):
    (tmp_path / "fall").mkdir()
    (tmp_path / "fall" / "a.txt").write_text(wave(50))
    for given_hz, rate_hz in ((None, 50), (25, 25)):
        (scratch := tmp_path / f".{rate_hz}").mkdir()
        dataset = decoded(tmp_path, scratch, detect=["fall"], sample_rate=given_hz)
        assert dataset.form.sample_rate == rate_hz and sum(dataset.counts.values()) == 1
        assert (scratch / "streams.samples").stat().st_size == 4 * rate_hz * np.float32().nbytes


def test_the_header_states_rate_and_columns(tmp_path):
    metadata = Metadata(row_rate_hz=62.5, columns=["x */", "y"])
    (tmp_path / "m.tflite").write_bytes(serialise_graph(replace(parse_graph(small_model()), metadata=metadata)))
    evoboard.export(tmp_path / "m.tflite", tmp_path / "c")
    header = next((tmp_path / "c").rglob("model.h")).read_text()
    assert "MODEL_SAMPLE_RATE_HZ 62.5" in header and 'MODEL_COLUMN_1_NAME "y"' in header and "x */" not in header


def test_a_cut_line_is_said_and_notes_are_no_recordings(motions):
    before = listed(motions).fingerprint
    for path in list(motions.rglob("*.csv")):
        path.with_suffix(".txt").write_text(path.read_text() + "0.1234,9000.1234,0.0")
        path.unlink()
    (motions / "slow" / "notes.txt").write_text("Taken on 3 May, at 50 Hz")
    found = listed(motions)
    assert found.fingerprint == before and "notes.txt" in found.notes[0]
    assert "16 lines are left out" in found.reader.notes[0] and "line 402, which is cut off" in found.reader.notes[0]


def spelling(random, values):
    """One recording as some logger or spreadsheet might write it."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    separator, mark = pick(*[(",", "."), (", ", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")])
    style, quote = pick("{:.2f}", "{:g}", "{:.6e}", "{:+.3f}", "{:,.2f}"), pick("", "", '"')
    extra = pick(None, ("time", lambda row: f"{row / 50:.2f}"), ("n", str), ("who", lambda row: "ann"))
    wrapper = pick("{}", "{}", "{};", "({})", "[{}]", "{}" + separator)
    rows = [[style.format(value) for value in row] for row in values]
    header = ["x", "y", "z"]
    if extra:
        rows, header = [[extra[1](index), *row] for index, row in enumerate(rows)], [extra[0], *header]
    if extra and extra[0] == "time" and pick(True, False):
        rows.reverse()
    swapped = str.maketrans(".,", ",.") if mark == "," else {}
    text = [wrapper.format(separator.join(quote + cell.translate(swapped) + quote for cell in row)) for row in rows]
    above = [*pick([], ["Walk"], ["", "# logger 2"]), separator.join(header)]
    end = pick("\n", "\r\n", "\n\n")
    return pick("", "\ufeff") + end.join(above + text) + pick("", end)


def test_each_spelling_reads_as_the_same_values_or_is_refused(tmp_path):
    random, refused = np.random.default_rng(0), 0
    for _ in range(300):
        values = np.round(random.normal(size=(24, 3)) * (1, 30, 900), 2)
        text = spelling(random, values)
        try:
            assert np.array_equal(read(tmp_path, text), values.astype(np.float32)), text
        except InputError:
            refused += 1
    assert refused < 75


def test_accents_name_the_same_person_class_and_column_however_they_are_typed(tmp_path):
    for form, label in (("NFC", "épi"), ("NFD", "blé")):
        text = lines("Jörg,{0},{1}," + label, "subject,höhe,y,label")
        (tmp_path / f"{form}.csv").write_text(unicodedata.normalize(form, text), encoding="utf-8")
    found = listed(tmp_path, kind="table")
    assert len(found.entries) == 2 * len(VALUES)
    assert {(entry.group, entry.target) for entry in found.entries} == {("jörg", "épi"), ("jörg", "blé")}


def test_a_spreadsheets_days_give_the_rate_once_they_are_named(tmp_path):
    rows = "\n".join(f"{45352.4 + row / 50 / 86_400:.10f},{x},{y}" for row, (x, y) in enumerate(VALUES))
    unnamed = reader_of(tmp_path, "time,x,y\n" + rows)
    assert unnamed.form.row_rate_hz is None and "gives no sample rate" in unnamed.notes[-1]
    assert reader_of(tmp_path, "time (days),x,y\n" + rows).form.row_rate_hz == 50


def test_a_table_that_is_sorted_by_days_keeps_them(tmp_path):
    rows = [f"{row * row},{x},{'ab'[row % 2]}" for row, (x, _) in enumerate(VALUES)]
    (path := tmp_path / "table.csv").write_text("\n".join(["days,x,label", *rows, ""]))
    assert listed(path).reader.form.columns == ("days", "x")


def test_a_signal_without_a_name_is_no_index(tmp_path):
    assert np.array_equal(read(tmp_path, lines("{0},{1}", ",y")), VALUES.astype(np.float32))


def test_a_lone_file_that_cannot_be_read_says_why(tmp_path):
    (path := tmp_path / "log.csv").write_text(lines("{0},{1},walk", "x,y,label"), encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        listed(path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(("16", "null"), "payload/interval_ms"), (("2.5", '"n/a"'), "payload/values/1/0"), (("]]", "],]"), "line 1")],
)
def test_a_faulty_edge_impulse_sample_says_where(tmp_path, spoil, cause):
    text = json.dumps({"payload": {"interval_ms": 16, "sensors": [{"name": "x"}], "values": [[1.5], [2.5]]}})
    (path := tmp_path / "walk.1.json").write_text(text.replace(*spoil))
    with pytest.raises(InputError, match=cause):
        read_sheets([path])
