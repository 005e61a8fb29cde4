"""What the terminal shows of a run's models."""

from collections.abc import Sequence

from rich.table import Table

from host.records.run import Remeasurement
from host.report.summary import ResultModel, Summary
from host.report.terminal import table

SHOWN_MODELS = 10


def models_table(title: str, models: Sequence[ResultModel]) -> Table:
    first = models[0]
    headings = ["File", "Fitness", "Validation", *first.cost.columns]
    rows = ([model.file, model.candidate.fitness, model.headline, *model.cost.columns.values()] for model in models)
    return table(f"{title} ({first.cost.origin}). Validation is the {first.task.headline_title}", headings, rows)


def remeasured_tables(board: str, results: Sequence[Remeasurement]) -> list[Table | str]:
    shown: list[Table | str] = []
    if costs := {result.file: result.cost for result in results if result.cost}:
        first = next(iter(costs.values()))
        rows = ([file, *cost.columns.values()] for file, cost in costs.items())
        shown.append(table(f"On {board} ({first.origin})", ["File", *first.columns], rows))
    return shown + [f"{result.file}: {result.problem}" for result in results if result.problem]


def run_results(summary: Summary) -> list[Table | str]:
    best, compared = summary.best, summary.facts.compared
    assert best and best.test
    title = f"The recommended model, and the Pareto front of {summary.states.total()} candidates"
    return [
        models_table(title, summary.models[:SHOWN_MODELS]),
        f"{best.file} on the test part: {best.task.verdict(best.test.figures)}",
        *(f"{name} on the same: {best.task.verdict(other.score.figures)}" for name, other in compared.items()),
        f"{best.file} takes {best.cost.in_words}, front end included.",
        *best.task.remarks(best.test.figures),
        *([f"It ended early, as {summary.facts.ending}."] if summary.facts.ending else []),
    ]
