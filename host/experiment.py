"""One sitting of a search: brings together data, board, workers and store, and writes the results."""

import hashlib
import json
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console

from codegen.tflite_reader import parse_graph
from host.board.choice import BoardChoice
from host.board.connection import Board, open_board
from host.data.catalogue import Catalogue, catalogue
from host.data.dataset import Dataset, decode_dataset
from host.data.sources import BUILT_IN, data_folder
from host.data.splitting import require_enough_clips, split_catalogue
from host.errors import InputError
from host.evolution.search import Plan, Search
from host.measuring.accuracy import evaluate_model
from host.measuring.deployment import require_engine
from host.measuring.meter import BoardMeter
from host.report.files import write_results
from host.report.summary import summarise
from host.report.terminal import progress_display
from host.settings import Settings
from host.store.run_folder import claim_run, require_same_search
from host.store.run_store import RunStore
from host.training.workers import LocalWorkers, default_workers

DEFAULT_MINUTES, BUILT_IN_MINUTES = 10.0, 2.0
RUNS = Path("runs")


def run_search(source: Path | None, settings: Settings, out: Path | None, console: Console) -> dict[str, Any]:
    """Returns the run's summary, with its `folder`."""
    started_s = time.monotonic()
    minutes = settings.minutes or (None if settings.candidates else DEFAULT_MINUTES if source else BUILT_IN_MINUTES)
    name = (source or BUILT_IN).resolve().name.partition(".")[0]
    with ExitStack() as stack:
        found = catalogue(
            data_folder(source or BUILT_IN, Path(stack.enter_context(tempfile.TemporaryDirectory()))), settings.classes
        )
        split = split_catalogue(found)
        require_enough_clips(found.labels, split)
        board = stack.enter_context(open_board(BoardChoice.among(dict(settings))))
        console.print(f"Board: {board.description}")
        require_engine(settings.engine, board.runner.identity)
        if settings.limits.max_mj is not None and board.kit is None:
            raise InputError("a limit on energy needs a PPK2, and this board has none")

        identity = _identity(settings, found, board)
        folder = out or RUNS / f"{name}-{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:6]}"
        store, scratch = stack.enter_context(claim_run(folder, started_s))
        require_same_search(store, identity)
        console.print(f"Run: {folder}" + (" (resumed)" if store.fact("elapsed_s") else ""))
        workers = stack.enter_context(closing(LocalWorkers(settings.workers or default_workers(), folder)))
        dataset = workers.dataset = decode_dataset(found, split, scratch)
        _record_data(store, name, dataset, is_synthetic=source is None, console=console)

        pool = settings.space.up_to_rate(dataset.source_rate_hz)
        plan = Plan(
            pool, settings.limits, settings.fitness, settings.seed, minutes and 60 * minutes, settings.candidates
        )
        search = Search(plan, store, BoardMeter(board, settings.engine, dataset), workers)
        try:
            with progress_display(console) as show:
                search.on_progress = lambda: show(_status(search, plan, store.elapsed_s), store.elapsed_s)
                search.run()
            best_id = summarise(store)["best"]["id"]
            test = evaluate_model(parse_graph(store.model(best_id)), dataset, ["test"])
            store.set_fact("test", asdict(test) | {"candidate": best_id})
        finally:
            summary = write_results(store)
        return summary | {"folder": str(folder)}


def _identity(settings: Settings, found: Catalogue, board: Board) -> dict[str, Any]:
    """What must not change when a run is resumed."""
    return {
        "classes": found.labels,
        "data": found.fingerprint,
        "board": f"{board.spec.name} ({board.kind})",
        "supply_millivolts": board.kit and board.kit.millivolts,
        **settings.model_dump(include={"engine", "seed", "limits", "fitness", "space"}),
    }


def _record_data(store: RunStore, name: str, dataset: Dataset, *, is_synthetic: bool, console: Console) -> None:
    notes = ["this is synthetic speech from eSpeak NG; its accuracies say little about real voices"] * is_synthetic
    notes += dataset.notes
    store.set_fact("data", {"name": name, "clips": dataset.counts, "synthetic": is_synthetic, "notes": notes})
    counts = ", ".join(f"{count} {part}" for part, count in dataset.counts.items())
    console.print(f"Data: {name}; {', '.join(dataset.labels)}; clips of {dataset.clip_seconds:g} s: {counts}")
    for note in notes:
        console.print(f"  {note}")


def _status(search: Search, plan: Plan, elapsed_s: float) -> str:
    status = f"{search.phase}, {search.proposed} candidates"
    if plan.budget_s is not None:
        status = "{}:{:02} left, ".format(*divmod(max(0, round(plan.budget_s - elapsed_s)), 60)) + status
    for best in search.population.front[:1]:
        assert best.cost is not None
        status += f"; best: validation {best.validation_accuracy:.3f}, {best.cost.latency_ms:.1f} ms {best.cost.origin}"
    return status
