"""What `report.html` shows of a run, and the page itself."""

import difflib
import itertools
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import jinja2
import vl_convert

from host.records.candidate import Candidate
from host.records.display import Chart, Row
from host.report import charts
from host.report.summary import ResultModel, Summary
from host.report.terminal import cell

MAX_ANCESTORS = 60

pages = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)
pages.filters["cell"] = cell


def run_charts(summary: Summary, others: Sequence[Summary]) -> dict[str, Chart]:
    found = {}
    if best := summary.best:
        found = _task_charts(best)
        runs = {_run_name(summary): summary.candidates}
        for other in others:
            name = str(other.folder)
            runs[f"{name} (other)" if name in runs else name] = other.candidates
        score_title = f"Validation {best.task.headline_title}"
        found["fitness"] = charts.fitness_chart(runs)
        found["candidates"] = charts.candidates_chart(_points(summary, best), score_title, best.cost.origin)
        found["architectures"] = charts.architectures_chart(_leaders(summary))
        found["layers"] = charts.layers_chart(best.cost)
        if best.cost.trace:
            found["trace"] = charts.trace_chart(best.cost.trace, best.cost.origin)
    if rejections := charts.rejections_chart(summary.candidates):
        found["rejections"] = rejections
    return found


def _run_name(summary: Summary) -> str:
    return summary.folder.resolve().name


def _task_charts(best: ResultModel) -> dict[str, Chart]:
    return best.task.charts(best.test.figures) if best.test else {}


def _points(summary: Summary, best: ResultModel) -> list[Row]:
    roles = {model.candidate.id: "Pareto front" for model in summary.front}
    roles[best.candidate.id] = "recommended"
    return [
        {
            "candidate": candidate.id,
            "role": roles.get(candidate.id, "other"),
            "validation": candidate.score.figures[best.task.headline],
            "latency_ms": candidate.cost.charged_ms,
            "energy_mj": candidate.cost.charged_mj,
            "memory_bytes": summary.fitness.memory_bytes(candidate.cost),
        }
        for candidate in summary.candidates
        if candidate.cost and candidate.score and candidate.fitness is not None
    ]


def _leaders(summary: Summary) -> dict[str, ResultModel]:
    front = summary.front
    leaders = {
        "Most accurate": max(front, key=lambda model: model.score.quality),
        "Fastest": min(front, key=lambda model: model.cost.charged_ms),
    }
    if front[0].cost.energy_mj is not None:
        leaders["Least energy"] = min(front, key=lambda model: model.cost.charged_mj or 0)
    leaders["Smallest"] = min(front, key=lambda model: summary.fitness.memory_bytes(model.cost))
    return leaders


def _ancestry(candidates: Sequence[Candidate], last: Candidate) -> list[tuple[Candidate, list[str]]]:
    """The line of first parents, oldest first, each with how it differs from the one before."""
    by_id = {candidate.id: candidate for candidate in candidates}
    line = [last]
    while line[0].parents and line[0].parents[0] in by_id and len(line) < MAX_ANCESTORS:
        line.insert(0, by_id[line[0].parents[0]])
    genomes = [[str(gene) for gene in candidate.genome] for candidate in line]
    changes = []
    for before, after in itertools.pairwise([[], *genomes]):
        changes.append([change for change in difflib.ndiff(before, after) if change[0] in "+-"])
    return list(zip(line, changes, strict=True))


@cache
def _plotting_script() -> str:
    return vl_convert.javascript_bundle(None)  # type: ignore[arg-type]


def render_page(summary: Summary, plots: Mapping[str, Chart]) -> str:
    best = summary.best
    return pages.get_template("report.html.j2").render(
        name=_run_name(summary),
        summary=summary,
        facts=summary.facts,
        best=best,
        plots=plots,
        task_plots=list(_task_charts(best)) if best else [],
        ancestry=_ancestry(summary.candidates, best.candidate) if best else [],
        plotting_script=_plotting_script(),
    )
