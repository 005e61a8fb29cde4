"""One sitting of a search: brings together data, boards, workers and store, and writes the results."""

import hashlib
import json
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from codegen.tflite_reader import parse_graph
from host.data.catalogue import Catalogue
from host.data.dataset import Dataset
from host.data.decoding import decode_dataset
from host.data.loading import Data, catalogue, data_name
from host.data.splitting import require_enough_examples, split_catalogue
from host.measuring.accuracy import evaluate_model
from host.places.meter import BoardMeter
from host.places.station import BoardFacts
from host.records.errors import InputError
from host.records.section import checked
from host.report.files import Reporter
from host.report.summary import summarise
from host.report.terminal import progress_display
from host.search.equipment import open_stations, start_workers
from host.search.loop import Search
from host.search.plan import Plan
from host.search.settings import Settings
from host.space.pool import GenePool
from host.store.run_folder import claim_run, require_same_search
from host.store.run_store import RunStore

DEFAULT_MINUTES, BUILT_IN_MINUTES = 10.0, 2.0
RUNS = Path("runs")


def run_search(data: Data, settings: Settings, out: Path | None, console: Console) -> dict[str, Any]:
    """Returns the run's summary, with its `folder`."""
    name, started_s = data_name(data), time.monotonic()
    with ExitStack() as stack:
        unpacked = tempfile.TemporaryDirectory(prefix="evoboard-")
        found, fetching_s = catalogue(data, settings.data_options, Path(stack.enter_context(unpacked)))
        split = split_catalogue(found)
        stations = open_stations(stack, settings)
        board = next(iter(stations.values())).facts()
        for station in stations.values():
            console.print(f"Board: {station.facts().description}")
        if settings.limits.max_mj is not None and board.millivolts is None:
            raise InputError("a limit on energy needs a PPK2, and this board has none")

        identity = _identity(settings, found, board)
        folder = out or RUNS / f"{name}-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:6]}"
        store, scratch = stack.enter_context(claim_run(folder, started_s + fetching_s))
        require_same_search(store, identity)
        console.print(f"Run: {folder}" + (" (resumed)" if store.fact("elapsed_s") else ""))
        workers = stack.enter_context(closing(start_workers(settings, folder)))
        dataset = decode_dataset(found, split, scratch)
        unpacked.cleanup()
        del found, split
        require_enough_examples(dataset)
        _record_data(store, name, dataset, is_synthetic=data is None, console=console)
        plan = _with_first_pool(settings.plan(dataset, BUILT_IN_MINUTES if data is None else DEFAULT_MINUTES), store)
        workers.share(dataset)
        meter = stack.enter_context(closing(BoardMeter(stations, dataset, console.print)))
        store.set_fact("boards", {label: cost.as_json() for label, cost in meter.references.items()})

        search, reporter = Search(plan, store, meter, workers), stack.enter_context(closing(Reporter(store)))
        with progress_display(console) as show:

            def on_progress() -> None:
                show(lambda: _status(search, plan, store.elapsed_s, is_paused=meter.is_lost))
                reporter.refresh()

            search.on_progress = on_progress
            search.run()
        best_id = summarise(store)["best"]["id"]
        test = evaluate_model(parse_graph(store.model(best_id)), dataset, ["test"])
        store.set_fact("test", asdict(test) | {"candidate": best_id})
        return reporter.finish() | {"folder": str(folder)}


def _identity(settings: Settings, found: Catalogue, board: BoardFacts) -> Mapping[str, Any]:
    """What must not change when a run is resumed."""
    return {
        "classes": found.labels,
        "data": found.fingerprint,
        "example": str(found.reader.form),
        "board": board.model,
        "supply_millivolts": board.millivolts,
        "engine": board.engine,
        "fitness": settings.fitness.within(settings.limits).model_dump(),
        "evolution": settings.evolution.model_dump(exclude={"generations"}),
        **settings.model_dump(mode="json", include={"preset", "pool", "seed", "limits", "training", "space"}),
    }


def _with_first_pool(plan: Plan, store: RunStore) -> Plan:
    """A run keeps the space that it began with, whatever a later evoboard's default is."""
    if store.states():
        return replace(plan, pool=checked(GenePool, store.fact("pool")))
    store.set_fact("pool", plan.pool.model_dump())
    return plan


def _record_data(store: RunStore, name: str, dataset: Dataset, *, is_synthetic: bool, console: Console) -> None:
    notes = ["this is synthetic speech from eSpeak NG; its accuracies say little about real voices"] * is_synthetic
    notes += dataset.notes
    about = {"name": name, "kind": dataset.form.kind, "examples": dataset.counts, "synthetic": is_synthetic}
    store.set_fact("data", about | {"notes": notes})
    counts = ", ".join(f"{count:,} {part}" for part, count in dataset.counts.items())
    console.print(f"Data: {name}; {', '.join(dataset.labels)}; {dataset.form}: {counts}")
    for note in notes:
        console.print(f"  {note}")


def _status(search: Search, plan: Plan, elapsed_s: float, *, is_paused: bool) -> str:
    status = f"{'paused for the board' if is_paused else search.phase}, {search.proposed} candidates"
    if plan.budget_s is not None:
        status = "{}:{:02} left, ".format(*divmod(max(0, round(plan.budget_s - elapsed_s)), 60)) + status
    for best in search.population.front[:1]:
        assert best.cost is not None
        status += f"; best: validation {best.validation_accuracy:.3f}, {best.cost.latency_ms:.1f} ms {best.cost.origin}"
    return status
