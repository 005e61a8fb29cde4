"""Chooses a model of a run, by new limits or by its number."""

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


def pick_model(run: Path, limits: Limits, candidate: int | None = None) -> ResultModel:
    """The best of the front within the limits, or else that candidate."""
    with closing(RunStore(run)) as store:
        summary = summarise(store)
        chosen = _choose(summary, limits, candidate)
        path, content = run / chosen.file, store.model(chosen.candidate.id)
    if path.exists() and path.read_bytes() == content:
        return chosen
    if chosen.file not in {model.file for model in summary.models}:  # no search writes this one, so it needs no lock
        _write_new(path, content)
        return chosen
    with locked_run(run) as store:  # the search was killed before it wrote the file
        return _choose(write_results(store, figures=None), limits, candidate)


def picked_json(run: Path, model: ResultModel) -> dict[str, Any]:
    return model.as_json() | {"path": str(run / model.file)}


def _write_new(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} differs from the run's own copy; to have it written again, move it away") from None


def _numbered(summary: Summary, candidate: int) -> ResultModel:
    for model in summary.trained:
        if model.candidate.id == candidate:
            return model
    reason = next((each.reason or "it is not ready" for each in summary.candidates if each.id == candidate), None)
    raise InputError(
        f"{summary.folder} has no model of candidate {candidate}: {reason or 'there is no such candidate'}"
    )


def _choose(summary: Summary, limits: Limits, candidate: int | None) -> ResultModel:
    offered = summary.models if candidate is None else [_numbered(summary, candidate)]
    models = _with_figures_from_silicon(summary, offered)
    if not models and candidate is not None:
        raise InputError(f"candidate {candidate} failed when it was measured again; the report says why")
    if not models:
        raise InputError(f"{summary.folder} has no finished model that runs")
    if limits.max_mj and any(model.cost.energy_mj is None for model in models):
        raise InputError("these models' energy is not known, because their board had no PPK2")
    limits.require_listener(models[0].cost.calls_per_s is not None)
    fitting = [model for model in models if not limits.violation(model.cost, time_margin=1)]
    if not fitting:
        nearest = min((model.cost for model in models), key=limits.used_share)
        missing = f"no model of {summary.folder} meets the limits. The nearest miss"
        if candidate is not None:
            missing = f"candidate {candidate} misses the limits"
        raise InputError(f"{missing}: {limits.violation(nearest, time_margin=1)}")
    return max(fitting, key=lambda model: (model.score.quality, model.candidate.fitness))


def _with_figures_from_silicon(summary: Summary, offered: list[ResultModel]) -> list[ResultModel]:
    """A model that failed there is left out. One that was found later keeps the search's own figures."""
    latest: dict[int, Remeasurement] = {}
    for results in summary.facts.remeasured.values():
        if any(result.cost and not result.cost.simulated for result in results):
            latest |= {result.id: result for result in results}
    models = []
    for model in offered:
        result = latest.get(model.candidate.id)
        if result is None:
            models.append(model)
        elif result.cost:
            models.append(replace(model, cost=result.cost))
    return models
