"""Chooses a model of a run's front by new limits."""

from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import Any

from host.records.errors import InputError
from host.records.measurement import Measurement
from host.records.objective import Limits
from host.report.files import write_results
from host.report.summary import result_models, summarise
from host.store.run_store import RunStore


def pick_model(run: Path, limits: Limits) -> dict[str, Any]:
    """The most accurate within the limits. Figures from silicon take the place of simulated ones."""
    with closing(RunStore(run)) as store:
        chosen = _choose(run, summarise(store), limits)
        path = run / chosen["file"]
        if not path.exists() or path.read_bytes() != store.model(chosen["id"]):  # the search was killed
            write_results(store, figures=None)
    return chosen | {"path": str(path)}


def _choose(run: Path, summary: dict[str, Any], limits: Limits) -> dict[str, Any]:
    models = result_models(summary)
    on_silicon = [
        results for results in summary["remeasured"].values() if any(r.get("simulated") is False for r in results)
    ]
    for results in on_silicon[-1:]:
        sound = {result["id"]: result for result in results if not result["problem"]}
        models = [model | sound[model["id"]] | {"file": model["file"]} for model in models if model["id"] in sound]
    if not models:
        raise InputError(f"{run} has no finished model that runs")
    costs = [Measurement(**{f.name: m[f.name] for f in fields(Measurement) if f.name in m}) for m in models]
    if limits.max_mj and costs[0].energy_mj is None:
        raise InputError("these models' energy is not known, because their board had no PPK2")
    fitting = [model for model, cost in zip(models, costs, strict=True) if not limits.violation(cost)]
    if not fitting:
        nearest = limits.violation(min(costs, key=limits.used_share))
        raise InputError(f"no model of {run} meets the limits. The nearest miss: {nearest}")
    return max(fitting, key=lambda model: (model["validation_accuracy"], model["fitness"]))
