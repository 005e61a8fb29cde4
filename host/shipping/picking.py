"""Chooses a model of a run's front by new limits."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from host.records.errors import InputError
from host.records.objective import Limits
from host.records.run import Remeasurement
from host.report.files import write_results
from host.report.summary import ResultModel, Summary, summarise
from host.store.run_folder import locked_run
from host.store.run_store import RunStore


def pick_model(run: Path, limits: Limits) -> ResultModel:
    """The best within the limits."""
    with closing(RunStore(run)) as store:
        chosen = _choose(summarise(store), limits)
        path = run / chosen.file
        if path.exists() and path.read_bytes() == store.model(chosen.candidate.id):
            return chosen
    with locked_run(run) as store:  # the search was killed before it wrote the file
        return _choose(write_results(store, figures=None), limits)


def picked_json(run: Path, model: ResultModel) -> dict[str, Any]:
    return model.as_json() | {"path": str(run / model.file)}


def _choose(summary: Summary, limits: Limits) -> ResultModel:
    models = _with_figures_from_silicon(summary)
    if not models:
        raise InputError(f"{summary.folder} has no finished model that runs")
    if limits.max_mj and any(model.cost.energy_mj is None for model in models):
        raise InputError("these models' energy is not known, because their board had no PPK2")
    limits.require_listener(models[0].cost.calls_per_s is not None)
    fitting = [model for model in models if not limits.violation(model.cost)]
    if not fitting:
        nearest = min((model.cost for model in models), key=limits.used_share)
        raise InputError(
            f"no model of {summary.folder} meets the limits. The nearest miss: {limits.violation(nearest)}"
        )
    return max(fitting, key=lambda model: (model.score.quality, model.candidate.fitness))


def _with_figures_from_silicon(summary: Summary) -> list[ResultModel]:
    """A model that failed there is left out. One that was found later keeps the search's own figures."""
    latest: dict[int, Remeasurement] = {}
    for results in summary.facts.remeasured.values():
        if any(result.cost and not result.cost.simulated for result in results):
            latest |= {result.id: result for result in results}
    models = []
    for model in summary.models:
        result = latest.get(model.candidate.id)
        if result is None:
            models.append(model)
        elif result.cost:
            models.append(replace(model, cost=result.cost))
    return models
