"""The split stays as it is when files come and go, and no score is flattered by it."""

import shutil
from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import evoboard
from host.data.catalogue import Catalogue, Entry
from host.data.seen import seen_in, unseen_tests
from host.data.splitting import folds_of, split_catalogue
from host.measuring.untrained import REFERENCE_GENOME, untrained_model
from host.tasks.classify.classes import without_surplus_unknowns
from host.tasks.intervals import effective_count
from tests.support import decoded, examples
from tests.test_stored_formats import STORED


def entries(seed, count, people=0, classes="abc"):
    random = Random(seed)
    return [
        Entry(
            name=f"{seed}-{index}",
            target=classes[index % len(classes)],
            part=None,
            group=f"{seed}-{random.randrange(people)}" if people else None,
            digest=random.randbytes(32),
        )
        for index in range(count)
    ]


def catalogue(listed, given=()):
    return Catalogue(labels=[], entries=listed, reader=None, given_parts=set(given))


def parts_of(listed):
    return {entry.name: part for part, some in split_catalogue(catalogue(listed)).entries.items() for entry in some}


@pytest.mark.parametrize("people", [0, 400])
def test_in_large_data_no_part_depends_on_the_other_files(people):
    everything = entries(0, 6000, people)
    whole = parts_of(everything)
    assert parts_of(everything[:3000]).items() <= whole.items()
    assert Counter(whole.values())["test"] == pytest.approx(900, rel=0.25)


@given(st.integers(), st.integers(15, 300))
def test_in_small_data_one_more_file_moves_at_most_one_for_each_border(seed, count):
    listed = entries(seed, count + 1)
    before, after = parts_of(listed[:-1]), parts_of(listed)
    assert sum(after[name] != part for name, part in before.items()) <= 2
    assert len({(entry.target, after[entry.name]) for entry in listed}) == 9


@given(st.integers(), st.integers(3, 30))
def test_few_people_fill_every_part_and_each_stays_in_one(seed, people):
    listed = entries(seed, 60 * people, people)
    parts = parts_of(listed)
    assert len({(entry.group, parts[entry.name]) for entry in listed}) == people
    assert len({(entry.target, parts[entry.name]) for entry in listed}) == 9
    assert people < 7 or Counter(parts.values())["train"] > 0.5 * len(listed)


@given(st.integers(), st.integers(20, 900), st.sampled_from([0, 4, 12, 80]), st.floats(0.1, 1))
def test_whatever_comes_or_goes_nothing_that_was_learnt_is_a_test(seed, count, people, kept_share):
    listed, random = entries(seed, count, people), Random(seed)
    split = split_catalogue(catalogue(listed))
    learnt = split.entries["train"] + split.entries["validation"]
    later = [entry for entry in listed if random.random() < kept_share]
    copies = [replace(entry, name=f"copy of {entry.name}", group="new" if people else None) for entry in later[:3]]
    later += copies + entries(seed + 1, count // 9, people)
    try:
        tests, _ = unseen_tests(seen_in(split), catalogue(later))
    except evoboard.InputError:
        return
    assert not {entry.digest for entry in tests} & {entry.digest for entry in learnt}


def test_one_more_file_keeps_the_test_part_and_dealing_anew_is_refused():
    listed = entries(0, 2000, 200)
    split = split_catalogue(catalogue(listed))
    seen = seen_in(split)
    assert set(unseen_tests(seen, catalogue(listed + entries(1, 1)))[0]) >= set(split.entries["test"])
    with pytest.raises(evoboard.InputError, match="people renamed"):
        unseen_tests(seen, catalogue([replace(entry, group=None) for entry in listed]))
    own = [replace(entry, part="test" if index < 300 else None) for index, entry in enumerate(listed)]
    seen = seen_in(split_catalogue(catalogue(own, ["test"])))
    own[300] = replace(own[300], part="test")
    with pytest.raises(evoboard.InputError, match="moved"):
        unseen_tests(seen, catalogue(own, ["test"]))


def test_evaluate_leaves_out_what_moved_into_the_test_part(tones, tmp_path):
    dataset = decoded(tones, tmp_path)
    (model := tmp_path / "model.tflite").write_bytes(untrained_model(REFERENCE_GENOME, dataset))
    tested = dataset.origins("test").recordings
    assert evoboard.evaluate(model, tones)["examples"] == len(tested)
    (tones / dataset.origins("train").recordings[0]).unlink()
    assert evoboard.evaluate(model, tones, part="test")["examples"] == len(tested)
    assert "flatters" in evoboard.evaluate(model, tones)["notes"][0]
    for name in tested:
        (tones / name).unlink()
    with pytest.raises(evoboard.InputError, match="may have learnt from them"):
        evoboard.evaluate(model, tones, part="test")


@pytest.mark.parametrize("kind", ["series", "table"])
def test_the_order_of_the_columns_moves_nothing_between_parts(tmp_path, kind):
    values = np.random.default_rng(0).normal(size=(40 * 32, 3)).round(3)
    labels = np.arange(len(values)) // 32 % 2
    tested = []
    for order in ([0, 1, 2], [2, 0, 1]):
        folder = tmp_path / str(order[0])
        folder.mkdir()
        header = ",".join([*("abc"[place] for place in order), "label"])
        np.savetxt(folder / "log.csv", np.c_[values[:, order], labels], "%g", ",", header=header, comments="")
        dataset = decoded(folder / "log.csv", folder, kind=kind)
        tested.append(examples(dataset, "test")[..., np.argsort(order)])
    np.testing.assert_array_equal(*tested)


def test_a_run_of_the_earlier_split_is_neither_resumed_nor_tested_by_this_one(tones, tmp_path):
    (run := tmp_path / "run").mkdir()
    shutil.copy(STORED / "run_1.sqlite", run / "run.sqlite")
    model = evoboard.pick(run)["path"]
    with pytest.raises(evoboard.InputError, match="split data differently"):
        evoboard.evaluate(model, tones, part="test")
    assert evoboard.evaluate(model, tones)["part"] == "all"
    with pytest.raises(evoboard.InputError, match=r"split the data differently.*--from"):
        evoboard.evolve(tones, out=run, board="virtual", quiet=True)


def test_unknowns_come_from_every_speaker():
    listed = entries(0, 4400, 100, ["yes", "no", *20 * ["_unknown_"]])
    for part in without_surplus_unknowns(
        split_catalogue(catalogue(listed)), ["yes", "no", "_unknown_"]
    ).entries.values():
        assert {entry.group for entry in part if entry.target == "_unknown_"} == {entry.group for entry in part}


@pytest.mark.parametrize("people", [0, 3])
def test_each_example_validates_in_one_fold(people):
    listed = entries(3, 15, people)
    folds = folds_of(split_catalogue(catalogue(listed)))
    assert Counter(entry for fold in folds for entry in fold.entries["validation"]) == Counter(listed)
    for fold in folds:
        trained, validated = ({fold.kin(entry) for entry in fold.entries[part]} for part in ("train", "validation"))
        assert len(trained | validated) == len(trained) + len(validated) == (people or 15)


@pytest.mark.parametrize(("pitches_hz", "accuracies"), [((400, 1800), (0.9, 1)), ((900, 900), (0, 0.8))])
def test_five_examples_a_class_are_scored_by_cross_validation(tmp_path, pitches_hz, accuracies):
    random = np.random.default_rng(0)
    phases = 2 * np.pi * np.outer(np.repeat(pitches_hz, 5) * random.uniform(0.9, 1.1, 10), np.arange(2400)) / 8000
    clips = 0.3 * np.sin(phases) + random.normal(0, 0.02, phases.shape)
    data = {"x": clips, "y": 5 * ["a"] + 5 * ["b"], "sample_rate": 8000}
    settings = {"candidates": 2, "workers": 1, "evolution": {"finalists": 0}, "board": "virtual"}
    best = evoboard.evolve(data, out=tmp_path / "run", quiet=True, **settings)["best"]
    low, high = best["test_confidence_interval"]
    assert np.sum(best["test_confusion_matrix"]) == 10 and high - low > 0.25
    assert accuracies[0] <= best["test_accuracy"] <= accuracies[1]
    assert "cross-validation" in (tmp_path / "run" / "report.html").read_text()
    with pytest.raises(evoboard.InputError, match="may have learnt from them"):
        evoboard.evaluate(tmp_path / "run" / "best.tflite", data, part="test")


def test_an_interval_counts_recordings_and_people_who_differ():
    recordings = [str(index // 10) for index in range(400)]
    hits = np.random.default_rng(0).random(400) < 0.8
    assert effective_count(hits, list(map(str, range(400))), list(map(str, range(400)))) == 400
    assert effective_count(hits, recordings, recordings) == effective_count(np.ones(400), recordings, recordings) == 40
    people = [str(index // 100) for index in range(400)]
    assert effective_count(np.arange(400) < 300, recordings, people) == 4


def test_a_model_that_ignores_a_rare_class_loses_to_one_that_finds_it():
    from host.data.dataset import Origins
    from host.tasks.answers import Answers
    from host.tasks.classify.scoring import classifier_score, wrong_files

    targets, names = (np.arange(500) < 5).astype(int), list(map(str, range(500)))
    ignoring, finding = (
        Answers(outputs=np.stack([1 - rare, rare], 1), targets=targets, origins=Origins(recordings=names, people=names))
        for rare in (np.zeros(500), np.linspace(1, 0.6, 500) * (np.arange(500) < 30))
    )
    ignores, finds = (classifier_score(answers, ["usual", "rare"]) for answers in (ignoring, finding))
    assert ignores.figures["accuracy"] > finds.figures["accuracy"] and ignores.quality < finds.least_quality
    assert ignores.figures["recall"] == {"usual": 1, "rare": 0} and ignores.figures["largest_class_share"] == 0.99
    assert [each["file"] for each in wrong_files(finding, ["usual", "rare"])] == names[5:30]


def test_classes_that_differ_above_8_khz_keep_their_difference(tmp_path):
    random = np.random.default_rng(0)
    for index in range(40):
        (folder := tmp_path / "high" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        tone = 0.2 * np.sin(2 * np.pi * (11_000, 14_000)[index % 2] * np.arange(9600) / 48_000)
        soundfile.write(folder / f"{index}.wav", tone + random.normal(0, 0.02, 9600), 48_000)
    settings = {"candidates": 6, "workers": 1, "evolution": {"finalists": 0}, "board": "virtual"}
    best = evoboard.evolve(tmp_path / "high", out=tmp_path / "run", quiet=True, **settings)["best"]
    assert best["genome"][0]["sample_rate"] >= 32_000 and best["test_accuracy"] == 1
