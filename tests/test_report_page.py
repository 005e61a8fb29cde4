"""The report as Chromium shows it."""

import re
import shutil
import subprocess
import sys
from random import Random

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import evoboard
from host.records.candidate import State
from host.records.run import Comparison, Remeasurement
from tests.report_runs import (
    DOUBT,
    FASTEST,
    FINALIST,
    FITTEST,
    OFF_THE_FRONT,
    build_run,
    classifier_test,
    cost_of,
    model_of,
    trained,
)
from tests.support import ROOT

pytestmark = pytest.mark.xdist_group("browser")

LABELS = ["</script><img src=x onerror=\"document.title='broken'\">", "=1+1 é"]
NAME = "<i>it's $(touch broken) `é` #1 100%"
LAYOUT_FAULTS = """
const faults = [];
const box = element => element.getBoundingClientRect();
const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
for (const element of document.querySelectorAll("html, .scroller, th, td, pre, .cards div")) {
  if (element.scrollWidth > element.clientWidth + 1) faults.push(`too wide: ${element.textContent.slice(0, 40)}`);
}
for (const svg of document.querySelectorAll("svg.marks")) {
  if (box(svg).right > innerWidth) faults.push(`cut off: ${svg.closest(".plot").id}`);
}
for (const axis of document.querySelectorAll(".role-axis-label")) {
  const ticks = [...axis.children].filter(tick => tick.getAttribute("opacity") !== "0" && tick.textContent);
  const isNumeric = ticks.every(tick => /^[\\d.,%]+$/.test(tick.textContent));
  if (isNumeric && ticks.length < 2) faults.push(`too few ticks: ${axis.closest(".plot").id}`);
  ticks.slice(1).forEach((tick, index) => {
    if (isNumeric && meet(box(tick), box(ticks[index]))) faults.push(`ticks meet: ${tick.textContent}`);
  });
}
for (const dot of document.querySelectorAll(".role-mark.mark-symbol path")) {
  const frame = box(dot.closest("svg").querySelector(".role-frame path.background")), place = box(dot);
  const margins = [["top", 1], ["left", 1], ["bottom", -1], ["right", -1]].map(
    ([side, sign]) => sign * (place[side] - frame[side]));
  if (Math.min(...margins) < 0) faults.push(`halved: ${dot.closest(".plot").id}`);
}
return faults;
"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, run, width=1280, scheme="light"):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        self.browser.get((run / "report.html").as_uri())
        self.wait(lambda: self.all("body.drawn"))
        assert not self.browser.get_log("browser")

    def wait(self, condition):
        WebDriverWait(self.browser, 60, poll_frequency=0.05).until(lambda _: condition())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector="body"):
        return self.one(selector).text

    def dot(self, candidate_id):
        return self.one(f"#candidates .role-mark:not(.ring_marks) path[aria-label*='Candidate: {candidate_id};']")

    def tooltip(self, element):
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        webdriver.ActionChains(self.browser, duration=0).move_to_element(element).perform()
        self.wait(lambda: self.all("#vg-tooltip-element.visible"))
        return self.text("#vg-tooltip-element")

    def fill(self, **values):
        for name, value in values.items():
            self.one(f"[name={name}]").clear()
            self.one(f"[name={name}]").send_keys(str(value))

    @property
    def chosen(self):
        return int(self.text("#chosen h3").split()[1])

    @property
    def plots(self):
        return {plot.get_attribute("id") for plot in self.all(".plot:has(svg.marks)")}

    @property
    def layout_faults(self):
        return self.browser.execute_script(LAYOUT_FAULTS)


@pytest.fixture(scope="module")
def page():
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield Page(browser)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """It has been moved since its page was written."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "first").mkdir()
    return build_run(folder / "first" / NAME, labels=LABELS).rename(folder / NAME)


@pytest.mark.parametrize(
    ("task", "classes", "plot", "card"),
    [
        ("classify", 35, "confusion", "Test accuracy"),
        ("regress", 0, "predictions", "Test RMSE"),
        ("detect", 1, "trade_off", "Processor load"),
    ],
)
def test_each_tasks_page_fits_a_phone_and_has_readable_tooltips(page, tmp_path, task, classes, plot, card):
    run = build_run(tmp_path / "run", task, [f"word number {index}" for index in range(classes)])
    for width in (400, 1280):
        page.open(run, width)
        assert page.plots == {plot, "candidates", "trace", "fitness"}
        assert page.layout_faults == []
    assert card in page.text("#result")
    for name in (plot, "candidates", "fitness"):
        marks = page.all(f"#{name} .role-mark:is(.mark-symbol, .mark-rect):not(.ring_marks) path")
        assert not re.search(r"_|[1-9]\d{5}", page.tooltip(marks[-1]))


def test_names_stay_text_and_warnings_stand_beside_the_score(page, run):
    page.open(run)
    assert page.browser.title == f"{NAME}: evoboard" and not page.all("img, i")
    assert "simulated" in page.text()[:200] and not re.search(r"\bmeasured", page.text())
    assert all(words in page.text("#cautions") for words in (LABELS[0], "3 files are empty"))
    assert page.text("#cautions").count(DOUBT) == 1 and DOUBT in page.text("#cautions li")
    assert page.one("#cautions").rect["y"] == page.one(".cards").rect["y"]


def test_the_page_explains_its_choice_and_its_terms(page, run):
    page.open(run)
    assert page.chosen == FINALIST and "recommended" in page.text("#models tbody tr")
    assert f"Candidate {FITTEST} has a higher fitness" in page.text("#why")
    assert "40,021 steps against 178" in page.text("#why")
    assert re.search(r"0.7 · validation accuracy.* \+ 0.1 · \(1 - time / 200 ms\)", page.text("#choosing"))
    assert "Memory is flash plus RAM" in page.text("#choosing")
    assert "Minutes 5\n" in page.tooltip(page.all("#fitness .panel:first-child .mark-symbol path")[-1])


def test_a_model_is_chosen_by_pointer_or_keys_in_table_or_plot(page, run):
    page.open(run)
    page.all("#models tbody tr")[1].click()
    shown = ("5.00 ms", "178 steps", "channels 102", "DEPTHWISE_CONV_2D", "candidate_00002.tflite")
    assert page.chosen == FITTEST and all(words in page.text("#chosen") for words in shown)
    page.one("#models :checked").send_keys(Keys.ARROW_DOWN)
    assert page.chosen == FASTEST and page.one("[name=latency]").get_attribute("value") == "0.3333"
    page.dot(OFF_THE_FRONT).click()
    assert (
        page.chosen == OFF_THE_FRONT and "random weights" in page.text("#chosen") and not page.all("#models :checked")
    )
    page.all("[name=cost]")[2].click()
    page.wait(lambda: page.all("body.drawn") and "Memory, kB" in page.text("#candidates svg.marks"))
    page.one("#candidates .panel").send_keys(Keys.ARROW_LEFT)
    assert page.chosen == FITTEST and page.one("#models :checked").get_attribute("value") == str(FITTEST)
    page.browser.refresh()
    assert page.chosen == FITTEST


@pytest.mark.parametrize("candidate", [FINALIST, FITTEST, OFF_THE_FRONT])
def test_the_shown_command_ships_that_model(page, run, tmp_path, candidate):
    page.open(run)
    page.dot(candidate).click()
    program = f'evoboard() {{ PYTHONPATH="{ROOT}" "{sys.executable}" -m host "$@"; }}'
    subprocess.run(["bash", "-ec", f"{program}\n{page.text('#chosen pre')}"], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == [f"model_{candidate}"]
    (tmp_path / "wanted.tflite").write_bytes(model_of(candidate))
    evoboard.export(tmp_path / "wanted.tflite", tmp_path / "wanted")
    assert len({(tmp_path / name / "model_dsp.c").read_text() for name in ("wanted", f"model_{candidate}")}) == 1


def test_the_battery_form_answers_for_what_it_shows(page, run):
    page.open(run)
    first = page.text("[name=life]")
    page.fill(capacity=200, asleep=2, active=4.5, latency=91, rate=1)
    assert page.text("[name=life]").startswith("89.8 hours")
    page.fill(rate=2)
    assert page.text("[name=life]").startswith("81.5 hours")
    page.browser.get("about:blank")
    page.browser.back()
    is_kept = page.one("[name=rate]").get_attribute("value") == "2"
    assert page.text("[name=life]").startswith("81.5 hours" if is_kept else first)
    page.fill(capacity=-5)
    assert "negative" in page.text("[name=life]")


def test_the_dark_theme_reaches_the_plots(page, run):
    def lightness(selector, style):
        return int(re.search(r"\d+", page.one(selector).value_of_css_property(style))[0])

    page.open(run, scheme="dark")
    assert lightness("body", "background-color") < 50 < 200 < lightness("#candidates svg text", "fill")
    page.open(run, scheme="light")
    assert lightness("#candidates svg text", "fill") < 50 < 200 < lightness("body", "background-color")


def test_an_unfinished_run_says_so(page, tmp_path):
    page.open(build_run(tmp_path / "run", is_finished=False), 400)
    assert (
        "unfinished" in page.text()[:60]
        and "too early" in page.text("#outlook")
        and DOUBT[2:] in page.text("#cautions")
    )
    assert page.plots == {"candidates", "trace", "fitness"} and page.layout_faults == []


def test_a_run_of_one_candidate_shows_no_search(page, tmp_path):
    page.open(build_run(tmp_path / "run", candidates=[trained(0, 0.9, 2.0, is_finalist=True)]))
    assert "best.tflite --out" in page.text("#chosen pre") and page.plots == {"confusion", "trace"}


def test_each_board_has_headings_of_its_own(page, tmp_path):
    def on_board(**changes):
        return [
            Remeasurement(id=FASTEST, file="candidate_00000.tflite", problem="it needs more RAM"),
            Remeasurement(id=FINALIST, file="best.tflite", cost=cost_of(9.0, **changes)),
        ]

    boards = {"renode": on_board(counts_instructions=True), "silicon": on_board(simulated=False)}
    page.open(build_run(tmp_path / "run", facts={"remeasured": boards}), 400)
    assert [heading.text for heading in page.all(".remeasured th:nth-child(2)")] == ["Instructions", "ms"]
    assert "On silicon: 9.00 ms measured" in page.text("#chosen") and page.layout_faults == []
    page.dot(FASTEST).click()
    assert "it failed: it needs more RAM" in page.text("#chosen")


def test_a_run_in_renode_has_instructions_and_no_time(page, tmp_path):
    page.open(build_run(tmp_path / "run", counts_instructions=True))
    assert not any(re.search(r"\bms\b", page.text(part)) for part in ("#result", "#candidates", "#models", "#chosen"))
    assert "Instructions" in page.text("#candidates") and not page.one("[name=latency]").get_attribute("value")


def test_other_runs_and_a_users_model_stand_beside_a_run(page, tmp_path):
    own = Comparison(score=classifier_test(["a", "b", "c"]), part="test", notes=[], cost=cost_of(44.7))
    first = build_run(tmp_path / "first", facts={"compared": {"<i>mine.tflite": own}})
    evoboard.report(first, build_run(tmp_path / "second", is_finished=False))
    page.open(first, 400)
    assert "second" in page.text("#fitness") and page.layout_faults == []
    rows = [row.text for row in page.all("#compared tbody tr")]
    assert "unfinished" in rows[1] and all(words in rows[2] for words in ("<i>mine.tflite", "0.993", "44.70 ms"))


def test_thousands_of_candidates_give_a_small_page(page, tmp_path):
    random = Random(0)
    front = [trained(index, 0.7 + index / 1000, 1 + index / 20) for index in range(200)]
    rest = [
        trained(index, random.uniform(0.5, 0.9), random.uniform(11, 30), state=State.TRAINED)
        for index in range(200, 3000)
    ]
    run = build_run(tmp_path / "run", candidates=front + rest)
    assert (run / "report.html").stat().st_size < 1_600_000
    page.open(run)
    assert "of the 3,000 trained" in page.text("#choosing") and len(page.all("#candidates .role-mark path")) < 320
    assert page.layout_faults == []
