"""Measures a run's front again, on another board."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen.graph import ModelError
from host.board.choice import BoardChoice
from host.places.station import Station
from host.records.errors import InputError
from host.records.run import Remeasurement
from host.report.files import write_results
from host.report.summary import summarise
from host.store.run_folder import locked_run


@dataclass(frozen=True, kw_only=True)
class RemeasuredFront:
    board: str
    models: list[Remeasurement]

    def as_json(self) -> dict[str, Any]:
        return {"board": self.board, "models": [model.as_json() for model in self.models]}


def remeasure_front(
    run: Path, choice: BoardChoice, engine: str | None, say: Callable[[str], object]
) -> RemeasuredFront:
    """The results are stored beside the search's own figures, and never in their place."""
    with locked_run(run, changes_store=True) as store:
        summary = summarise(store)
        if not summary.best:
            raise InputError(f"{run} has no finished model")
        results = []
        with closing(Station(choice, engine or summary.best.cost.engine)) as station:
            facts = station.facts()
            say(f"Board: {facts.description}")
            for model in summary.models:
                try:
                    cost = station.measure(store.model(model.candidate.id), thorough=True)
                    results.append(Remeasurement(id=model.candidate.id, file=model.file, cost=cost))
                except ModelError as error:
                    results.append(Remeasurement(id=model.candidate.id, file=model.file, problem=str(error)))
        label = f"{facts.model}, {facts.engine} engine"
        if facts.millivolts:
            label += f", {facts.millivolts} mV"
        others = {name: earlier for name, earlier in store.facts.remeasured.items() if name != label}
        store.remember(remeasured=others | {label: results})
        write_results(store)
    return RemeasuredFront(board=label, models=results)
