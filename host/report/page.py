"""What `report.html` shows of a run, and the page itself."""

import csv
import difflib
import io
import itertools
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import vl_convert

from host.records.candidate import Candidate
from host.records.objective import Fitness
from host.report import charts
from host.report.bench_tables import spreadsheet_text
from host.report.charts import Chart, Row

MAX_ANCESTORS = 60
CSV_COSTS = ("simulated", "cycles", "latency_ms", "energy_mj", "flash_bytes", "ram_bytes", "file_bytes")
CSV_FIELDS = ("id", "generation", "is_finalist", "state", "validation_accuracy", "fitness", "merit", "decided_at_s")

_pages = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)


def run_charts(summary: Row, runs: Mapping[str, Sequence[Candidate]]) -> dict[str, Chart]:
    """The first of `runs` is the one that `summary` describes."""
    candidates, best = next(iter(runs.values())), summary["best"]
    found = {"rejections": charts.rejections_chart(candidates)}
    if best:
        origin, fitness = "simulated" if best["simulated"] else "measured", Fitness(**summary["search"]["fitness"])
        cost, matrix = next(c.cost for c in candidates if c.id == best["id"]), best["test_confusion_matrix"]
        roles = {model["id"]: "Pareto front" for model in summary["pareto_front"]} | {best["id"]: "recommended"}
        points = [
            {"candidate": c.id, "role": roles.get(c.id, "other"), "validation_accuracy": c.validation_accuracy}
            | {
                "latency_ms": c.cost.latency_ms,
                "energy_mj": c.cost.energy_mj,
                "memory_bytes": fitness.memory_bytes(c.cost),
            }
            for c in candidates
            if c.cost and c.fitness is not None
        ]
        found |= {
            "fitness": charts.fitness_chart(runs),
            "candidates": charts.candidates_chart(points, origin),
            "architectures": charts.architectures_chart(_leaders(summary["pareto_front"], points)),
            "layers": charts.layers_chart(best, origin),
            "trace": charts.trace_chart(cost.trace, origin) if cost and cost.trace else None,
            "confusion": matrix and charts.confusion_chart(summary["search"]["classes"], matrix),
        }
    return {name: chart for name, chart in found.items() if chart}


def _leaders(front: list[Row], points: list[Row]) -> dict[str, Row]:
    models = {model["id"]: model for model in front}
    points = [point for point in points if point["candidate"] in models]
    leaders = {"Most accurate": max(points, key=lambda point: point["validation_accuracy"])}
    for title, cost in zip(("Fastest", "Least energy", "Smallest"), charts.COSTS, strict=True):
        if points[0][cost] is not None:
            leaders[title] = min(points, key=lambda point: point[cost])
    return {title: models[point["candidate"]] for title, point in leaders.items()}


def _ancestry(candidates: Sequence[Candidate], last_id: int) -> list[tuple[Candidate, list[str]]]:
    """The line of first parents, oldest first, each with how it differs from the one before."""
    by_id = {candidate.id: candidate for candidate in candidates}
    line = [by_id[last_id]]
    while line[0].parents and len(line) < MAX_ANCESTORS:
        line.insert(0, by_id[line[0].parents[0]])
    genes = [[], *([str(gene) for gene in candidate.genome] for candidate in line)]
    changes = ([d for d in difflib.ndiff(a, b) if d[0] in "+-"] for a, b in itertools.pairwise(genes))
    return list(zip(line, changes, strict=True))


def candidates_csv(candidates: Sequence[Candidate]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*CSV_FIELDS, *CSV_COSTS, "parents", "reason", "genome"])
    for c in candidates:
        figures = [getattr(c, name) for name in CSV_FIELDS] + [getattr(c.cost, name, None) for name in CSV_COSTS]
        words = " ".join(map(str, c.parents)), c.reason or "", " ".join(map(str, c.genome))
        writer.writerow([*figures, *map(spreadsheet_text, words)])
    return text.getvalue()


@cache
def _plotting_script() -> str:
    return vl_convert.javascript_bundle(None)  # type: ignore[arg-type]


def render_page(summary: Row, candidates: Sequence[Candidate], plots: Mapping[str, Chart], **more: Any) -> str:
    ancestry = _ancestry(candidates, summary["best"]["id"]) if summary["best"] else []
    template = _pages.get_template("report.html.j2")
    return template.render(summary, plots=plots, ancestry=ancestry, plotting_script=_plotting_script(), **more)
