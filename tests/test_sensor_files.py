import numpy as np
import pytest

from host.data.options import DataOptions
from host.kinds.series.reading import SeriesReader
from host.records.errors import InputError
from tests.support import decoded, examples, listed

VALUES = np.round(np.random.default_rng(0).normal(size=(12, 2)), 2)


def lines(row, header="x,y", end="\n"):
    return header + end + end.join(row.format(x, y, i, 20 * i + 1_700_000_000_000) for i, (x, y) in enumerate(VALUES))


def read(tmp_path, *contents, **options):
    paths = [tmp_path / f"{index}.csv" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return SeriesReader(paths, DataOptions(**options)).examples(str(paths[-1]), "test")[0]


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
        (CLEAN + "\n1.5,", "line 14: a value is missing"),
        (CLEAN + "\n1.5,NaN", "line 14: 'NaN' is not a number"),
        (CLEAN + "\n1,2,3", "line 14: it has 3 values"),
        ("x,y\n1.5,oops\n" + lines("{0},{1}", ""), "line 2: 'oops'"),
        ('x,y\n"1,234",5\n"2,345",700', "decimals or thousands"),
        (lines("{0},{1}", "x,z"), "other columns"),
        (CLEAN.encode("utf-16"), "UTF-8"),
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
