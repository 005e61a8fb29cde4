"""What `report.html` shows of a run, and the page itself."""

import difflib
import itertools
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import vl_convert

from codegen.toolchain import cached_file
from host.records.candidate import Candidate, State
from host.records.display import Chart
from host.report import advice, charts
from host.report.choices import choices, leaders, roles
from host.report.summary import ResultModel, Summary
from host.report.terminal import cell

MAX_ANCESTORS = 60
FILES_ONLY = ("architectures", "layers", "rejections")  # the page has these as text, which fits any width

pages = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
pages.filters["cell"] = cell


def run_charts(summary: Summary, others: Sequence[Summary]) -> dict[str, Chart]:
    found = {}
    if best := summary.best:
        found = _task_charts(best)
        found["fitness"] = charts.fitness_chart({name: run.candidates for name, run in _named(summary, others).items()})
        found["candidates"] = charts.candidates_chart(summary.trained, roles(summary), summary.fitness)
        found["architectures"] = charts.architectures_chart(leaders(summary))
        found["layers"] = charts.layers_chart(best.cost)
        if best.cost.trace:
            found["trace"] = charts.trace_chart(best.cost.trace, best.cost.origin)
    if rejections := charts.rejections_chart(summary.candidates):
        found["rejections"] = rejections
    return found


def _run_name(summary: Summary) -> str:
    return summary.folder.resolve().name


def _named(summary: Summary, others: Sequence[Summary]) -> dict[str, Summary]:
    runs = {_run_name(summary): summary}
    for other in others:
        name = _run_name(other)
        runs[str(other.folder.resolve()) if name in runs else name] = other
    return runs


def _task_charts(best: ResultModel) -> dict[str, Chart]:
    return best.task.charts(best.test.figures) if best.test else {}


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


def _cautions(summary: Summary) -> list[tuple[str, bool]]:
    """What to know beside the scores, each with whether it casts doubt on them. Those come first."""
    best, data = summary.best, summary.facts.data
    remarks = best.task.remarks(best.test.figures) if best and best.test else []
    notes = data.notes if data else []
    doubts = [remark for remark in remarks if any(note in remark for note in notes)]
    sentences = [f"{note[:1].upper()}{note[1:]}." for note in notes if not any(note in doubt for doubt in doubts)]
    if data and data.synthetic and sentences:
        doubts.insert(0, sentences.pop(0))
    others = [*sentences, *(remark for remark in remarks if remark not in doubts)]
    return [(doubt, True) for doubt in doubts] + [(other, False) for other in others]


@cache
def _plotting_script() -> str:
    """Bundling it takes longer than all the rest of a page."""

    def bundle(path: Path) -> None:
        path.write_bytes(vl_convert.javascript_bundle(None).encode())  # type: ignore[arg-type]

    return cached_file("plotting.js", [version("vl-convert-python")], bundle).read_bytes().decode()


def render_page(summary: Summary, others: Sequence[Summary], figures: Mapping[str, Chart]) -> str:
    plots = {name: chart for name, chart in figures.items() if name not in FILES_ONLY}
    results: dict[str, Any] = {}
    if best := summary.best:
        offered = choices(summary, summary.trained)
        models = [choice.model for choice in offered]
        plots["candidates"] = charts.candidates_chart(models, roles(summary), summary.fitness)
        results = {
            "choices": offered,
            "task_plots": list(_task_charts(best)),
            "ancestry": _ancestry(summary.candidates, best.candidate),
            "runs": _named(summary, others),
        }
    return pages.get_template("report.html.j2").render(
        name=_run_name(summary),
        summary=summary,
        facts=summary.facts,
        best=best,
        plots=plots,
        cautions=_cautions(summary),
        dropped=charts.reasons_for_dropping(summary.candidates),
        advice=advice,
        State=State,
        plotting_script=_plotting_script(),
        **results,
    )
