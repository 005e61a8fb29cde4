import csv
import json
import shutil
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import evoboard
from benchmarks import stand_ins
from benchmarks.stand_ins import FormulaWorkers, formula_search, open_run
from host.records import run as records
from host.records.candidate import State
from host.records.measurement import LayerCost, Trace
from host.report.summary import summarise
from host.store.run_store import RunStore
from host.tasks.classify.scoring import accuracy_score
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


@pytest.fixture(scope="module")
def page(runs):
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((runs[0] / "report.html").as_uri())
        WebDriverWait(browser, 60).until(lambda _: browser.find_elements(By.CSS_SELECTOR, "body.drawn"))
        yield browser


def test_every_plot_is_drawn_offline_and_names_stay_text(page):
    assert {plot.get_attribute("id") for plot in page.find_elements(By.CSS_SELECTOR, ".plot:has(svg.marks)")} == PLOTS
    assert not [entry for entry in page.get_log("browser") if entry["level"] == "SEVERE"]
    assert page.title == "<i>first: evoboard" and not page.find_elements(By.CSS_SELECTOR, "img, i")
    text = page.find_element(By.TAG_NAME, "body").text
    assert LABELS[0] in text and "simulated" in text[:200] and "measured" not in text
    assert "second" in page.find_element(By.ID, "fitness").get_attribute("textContent")
    assert "global_" in page.find_element(By.ID, "architectures").get_attribute("textContent")
    assert len(page.find_elements(By.CSS_SELECTOR, "#ancestry tr")) > 3


def test_hovering_shows_a_candidate(page):
    point = page.find_elements(By.CSS_SELECTOR, "#candidates .role-mark.mark-symbol path")[-1]
    webdriver.ActionChains(page).move_to_element(point).perform()
    WebDriverWait(page, 10).until(lambda _: "recommended" in page.find_element(By.ID, "vg-tooltip-element").text)


@pytest.mark.parametrize(("rate", "hours"), [(1, "89.8"), (2, "81.5")])
def test_the_page_estimates_battery_life(page, rate, hours):
    for name, value in {"capacity": 200, "asleep": 2, "active": 4.5, "latency": 91, "rate": rate}.items():
        page.find_element(By.NAME, name).clear()
        page.find_element(By.NAME, name).send_keys(str(value))
    assert page.find_element(By.NAME, "life").text.startswith(f"{hours} hours")


def test_the_page_names_a_negative_number(page):
    page.find_element(By.NAME, "capacity").clear()
    page.find_element(By.NAME, "capacity").send_keys("-5")
    assert "negative" in page.find_element(By.NAME, "life").text


def test_python_estimates_battery_life():
    setting = {"capacity_mah": 200, "sleep_ma": 2, "active_ma": 4.5, "latency_ms": 91}
    assert [round(evoboard.battery_hours(inferences_per_s=rate, **setting), 1) for rate in (1, 2)] == [89.8, 81.5]
    with pytest.raises(evoboard.InputError, match="do not fit"):
        evoboard.battery_hours(inferences_per_s=11, **setting)


def test_figures_and_candidates_come_as_files(runs):
    assert {path.stem for path in (runs[0] / "figures").glob("*.svg")} == PLOTS
    assert LABELS[1] in ElementTree.parse(runs[0] / "figures" / "confusion.svg").getroot().itertext()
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
    remeasure_on_silicon(run, slowdown=1.5)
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
