"""Measures a run's front again, on another board."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from codegen.graph import ModelError
from host.board.choice import BoardChoice
from host.places.station import Station
from host.records.errors import InputError
from host.report.files import write_results
from host.report.summary import result_models, summarise
from host.store.run_folder import locked_run


def remeasure_front(run: Path, choice: BoardChoice, engine: str | None, say: Callable[[str], object]) -> dict[str, Any]:
    """The results are stored beside the search's own figures, and never in their place."""
    with locked_run(run) as store:
        summary = summarise(store)
        if not summary["best"]:
            raise InputError(f"{run} has no finished model")
        with closing(Station(choice, engine or summary["search"]["engine"])) as station:
            facts, results = station.facts(), list[dict[str, Any]]()
            say(f"Board: {facts.description}")
            label = f"{facts.model}, {facts.engine} engine" + (f", {facts.millivolts} mV" if facts.millivolts else "")
            others = {name: earlier for name, earlier in summary["remeasured"].items() if name != label}
            for model in result_models(summary):
                try:
                    figures = station.measure(store.model(model["id"]), thorough=True).as_json() | {"problem": None}
                except ModelError as error:
                    figures = {"problem": str(error)}
                results.append({"id": model["id"], "file": model["file"]} | figures)
        store.set_fact("remeasured", others | {label: results})
        write_results(store)
    return {"board": label, "models": results}
