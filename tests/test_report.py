import csv
import json
import re
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import evoboard
from benchmarks import stand_ins
from benchmarks.stand_ins import FormulaWorkers, formula_search, open_run
from host.records import run as records
from host.records.candidate import State
from host.records.measurement import LayerCost, Trace
from host.report import advice
from host.report.files import read_summary
from host.report.page import run_charts
from host.report.summary import summarise
from host.search.experiment import _status
from host.search.loop import Progress
from host.store.run_store import RunStore
from host.tasks.classify.scoring import accuracy_score
from tests.report_runs import FINALIST, OFF_THE_FRONT, REJECTED, build_run, model_of, trained
from tests.support import assert_refused, command

PLAN = replace(stand_ins.PLAN, max_candidates=60)
LABELS = ["</script><img src=x onerror=\"document.title='broken'\">", "=1+1 é"]
PLOTS = {"confusion", "layers", "trace", "fitness", "candidates", "architectures", "rejections"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("runs") / name for name in ("<i>first", "second")]
    for seed, folder in enumerate(folders):
        with closing(open_run(folder, PLAN)) as store:
            formula_search(store, replace(PLAN, seed=seed), FormulaWorkers(2, lambda job: 0))
            best = summarise(store).best.candidate
            details = {
                "layers": [LayerCost(0, "CONV_2D", [1, 4], 1, 9, 0, 0)],
                "trace": Trace([0, 4, 4, 0], 1, 1, 2, 1),
            }
            store.save(replace(best, cost=replace(best.cost, **details)), 1)
            store.save(replace(store.candidates(State.REJECTED)[0], reason=LABELS[1]), 1)
            score = accuracy_score(0.75, 4)
            score.figures.update(labels=LABELS, confusion_matrix=[[2, 0], [1, 1]], examples=4)
            test = records.TestResult(candidate=best.id, score=score)
            store.remember(identity=replace(store.facts.identity, classes=LABELS), test=test)
    evoboard.report(*folders)
    return folders


def test_python_estimates_battery_life():
    setting = {"capacity_mah": 200, "sleep_ma": 2, "active_ma": 4.5, "latency_ms": 91}
    assert [round(evoboard.battery_hours(inferences_per_s=rate, **setting), 1) for rate in (1, 2)] == [89.8, 81.5]
    with pytest.raises(evoboard.InputError, match="do not fit"):
        evoboard.battery_hours(inferences_per_s=11, **setting)


def test_figures_and_candidates_come_as_files(runs):
    assert {path.stem for path in (runs[0] / "figures").glob("*.svg")} == PLOTS
    assert LABELS[1] in ElementTree.parse(runs[0] / "figures" / "confusion.svg").getroot().itertext()
    assert {"0", "2"} <= set(ElementTree.parse(runs[0] / "figures" / "fitness.svg").getroot().itertext())
    evoboard.report(runs[1], figures="png")
    assert (runs[1] / "figures" / "trace.png").read_bytes().startswith(b"\x89PNG")
    with (runs[0] / "candidates.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == json.loads((runs[0] / "summary.json").read_text())["candidates"] == 62
    assert "'" + LABELS[1] in {row["reason"] for row in rows}


def test_a_run_without_results_has_a_report(tmp_path):
    RunStore(tmp_path, is_writer=True).close()
    assert evoboard.report(tmp_path)["best"] is None and "No model is ready" in (tmp_path / "report.html").read_text()


def remeasure_on_silicon(run, slowdown):
    with closing(RunStore(run, is_writer=True)) as store:
        results = []
        for model in summarise(store).models:
            cost = replace(model.cost, simulated=False, latency_ms=slowdown * model.cost.latency_ms)
            results.append(records.Remeasurement(id=model.candidate.id, file=model.file, cost=cost))
        store.remember(remeasured={"silicon": results})


def test_a_pick_sees_the_models_that_were_found_after_a_remeasurement(tmp_path):
    def search(candidates):
        with closing(open_run(tmp_path, PLAN)) as store:
            formula_search(store, replace(PLAN, max_candidates=candidates), FormulaWorkers(2, lambda job: 0))
            return max(model.score.quality for model in summarise(store).models)

    early = search(12)
    remeasure_on_silicon(tmp_path, slowdown=1)
    late = search(200)
    assert evoboard.pick(tmp_path)["validation_accuracy"] == late > early


def test_silicon_figures_decide_a_pick(runs, tmp_path):
    run = shutil.copytree(runs[1], tmp_path / "run")
    front = json.loads((run / "summary.json").read_text())["pareto_front"]
    chosen = evoboard.pick(run, max_ms=30)
    assert chosen["validation_accuracy"] == max(model["validation_accuracy"] for model in front)
    remeasure_on_silicon(run, slowdown=31 / chosen["latency_ms"])
    careful = evoboard.pick(run, max_ms=30)
    assert careful["id"] != chosen["id"] and not careful["simulated"] and careful["latency_ms"] <= 30


def test_someone_elses_run_cannot_make_evoboard_write_elsewhere_or_run_sql(runs, tmp_path):
    run, outside = shutil.copytree(runs[1], tmp_path / "run"), tmp_path / "outside"
    outside.write_text("mine")
    (run / "summary.json").unlink()
    (run / "summary.json").symlink_to(outside)
    evoboard.report(run)
    (run / ".lock").unlink(missing_ok=True)
    (run / ".lock").symlink_to(outside)
    assert_refused(command("remeasure", run, "--board", "virtual"), "is a link")
    assert outside.read_text() == "mine"
    (run / ".lock").unlink()
    with closing(RunStore(run, is_writer=True)) as store:
        store._database.execute("CREATE TRIGGER t AFTER INSERT ON facts BEGIN DELETE FROM models; END")
    assert_refused(command("report", run), "tables of a run")


def test_any_trained_candidate_can_be_picked(tmp_path):
    run = build_run(tmp_path / "run")
    picked = Path(evoboard.pick(run, candidate=OFF_THE_FRONT)["path"])
    evoboard.report(run)
    assert picked.read_bytes() == model_of(OFF_THE_FRONT)
    assert evoboard.pick(run, candidate=FINALIST)["file"] == "best.tflite"
    picked.write_bytes(b"mine")
    refusals = {OFF_THE_FRONT: "differs", REJECTED: "over the limit", 99: "no such candidate"}
    for candidate, cause in refusals.items():
        with pytest.raises(evoboard.InputError, match=cause):
            evoboard.pick(run, candidate=candidate)
    assert picked.read_bytes() == b"mine"
    with pytest.raises(evoboard.InputError, match="misses the limits"):
        evoboard.pick(run, candidate=FINALIST, max_ms=1)


@pytest.mark.parametrize(
    ("qualities", "answer"),
    [
        ([0.5, 0.6, 0.7], "will probably help"),
        ([0.5 + index / 100 for index in range(30)], "will probably help"),
        ([0.8] * 29 + [0.82], "may help"),
        ([0.5, 0.8] + [0.7] * 28, "unlikely"),
        ([0.5, 1.0], "only find a cheaper"),
    ],
)
def test_the_report_says_whether_more_time_would_help(tmp_path, qualities, answer):
    candidates = [trained(index, quality, 5.0) for index, quality in enumerate(qualities)]
    assert answer in advice.more_time(read_summary(build_run(tmp_path / "run", candidates=candidates)))[0]


def test_instructions_are_never_called_milliseconds(tmp_path):
    summary = read_summary(build_run(tmp_path / "run", counts_instructions=True))
    progress = Progress(phase="searching", proposed=9, left_s=None, leader=summary.best.candidate)
    assert "448,000 instructions" in _status(progress, summary.best.task)
    for name in ("candidates", "layers", "architectures"):
        plot = json.dumps(run_charts(summary, [])[name])
        assert "instructions" in plot.lower() and not re.search(r"\bms\b", plot)
