"""One sitting of a search: brings together data, boards, workers and store, and writes the results."""

import hashlib
import json
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from host.data.catalogue import SPLIT_VERSION
from host.data.dataset import Dataset
from host.data.loading import Data, data_name, fetched
from host.data.options import DataOptions
from host.places.meter import BoardMeter
from host.places.station import BoardFacts
from host.records.candidate import State
from host.records.errors import InputError
from host.records.run import DataFacts, Identity, TestResult
from host.records.section import checked
from host.report.files import Reporter
from host.report.summary import Summary
from host.report.terminal import progress_display
from host.search.earlier import (
    Earlier,
    comparison_with,
    doubts_about,
    read_earlier,
    with_earlier_learning,
    with_founders,
)
from host.search.equipment import open_stations, start_workers
from host.search.final_score import final_score, with_time_for_folds
from host.search.loop import Progress, Search
from host.search.settings import Settings
from host.selection.winner import recommend
from host.space.pool import GenePool
from host.store.run_folder import LOG_NAME, claim_run, is_same_search, require_same_search
from host.store.run_store import RunStore
from host.strategies.plan import Plan
from host.tasks.loading import Material, list_material
from host.tasks.task import DOUBTS, Task

DEFAULT_MINUTES, BUILT_IN_MINUTES = 10.0, 2.0
RUNS = Path("runs")
SYNTHETIC_NOTE = "this is synthetic speech from eSpeak NG; its accuracies say little about real voices"


def run_search(data: Data, settings: Settings, out: Path | None, console: Console) -> Summary:
    earlier = read_earlier(settings.start_from) if settings.start_from else None
    return run_sitting(data, settings, settings.data_options, earlier, out, console)


def run_sitting(
    data: Data, settings: Settings, options: DataOptions, earlier: Earlier | None, out: Path | None, console: Console
) -> Summary:
    local = fetched(data)  # a download does not count against the time
    name, started_s = data_name(data), time.monotonic()
    with ExitStack() as stack:
        unpacked = tempfile.TemporaryDirectory(prefix="evoboard-")
        material = list_material(local, options, Path(stack.enter_context(unpacked)))
        task = material.task
        settings = settings.for_task(task)
        stations = open_stations(stack, settings)
        board = next(iter(stations.values())).facts()
        for station in stations.values():
            console.print(f"Board: {station.facts().description}")
        if settings.limits.max_mj is not None and board.millivolts is None:
            raise InputError("a limit on energy needs a PPK2, and this board has none")

        identity = replace(_identity(settings, material, board), start=earlier.digest if earlier else None)
        folder = out or _default_folder(name, identity)
        store, scratch = stack.enter_context(claim_run(folder))
        require_same_search(store, identity)
        console.print(f"Run: {folder}" + (" (resumed)" if store.facts.elapsed_s else ""))
        workers = stack.enter_context(closing(start_workers(settings, folder / LOG_NAME)))
        dataset = material.decode(scratch)
        doubts = task.check(dataset, material.found)
        if earlier:
            doubts += doubts_about(earlier, material.found, dataset)
            dataset = with_earlier_learning(dataset, earlier)
        dataset = replace(dataset, notes=[*dataset.notes, *doubts])
        unpacked.cleanup()
        del material
        task.require_enough(dataset)
        _record_data(store, name, dataset, is_synthetic=data is None, console=console)
        plan = settings.plan(dataset, BUILT_IN_MINUTES if data is None else DEFAULT_MINUTES)
        if earlier:
            plan = with_founders(plan, earlier, dataset)
        plan = with_time_for_folds(_with_first_pool(plan, store), dataset, workers.count)
        workers.share(dataset)
        meter = stack.enter_context(closing(BoardMeter(stations, dataset, console.print)))
        store.remember(boards=meter.references, recipe=plan.recipe.model_dump())

        reporter = stack.enter_context(closing(Reporter(store)))
        with progress_display(console) as show:

            def on_progress(progress: Progress) -> None:
                show(lambda: _status(progress, task))
                reporter.refresh()

            Search(
                plan=plan, store=store, meter=meter, workers=workers, started_s=started_s, on_progress=on_progress
            ).run()
        winner = recommend(store.candidates(State.CONFIRMED), plan.fitness)
        score = final_score(winner, store.model(winner.id), dataset, plan, workers)
        if doubts:
            score = replace(score, figures=score.figures | {DOUBTS: doubts})
        store.remember(test=TestResult(candidate=winner.id, score=score))
        if earlier and (comparison := comparison_with(earlier, dataset, meter)):
            store.remember(compared=store.facts.compared | {str(earlier.path): comparison})
        return reporter.finish()


def _identity(settings: Settings, material: Material, board: BoardFacts) -> Identity:
    return Identity(
        task=material.task.name,
        classes=material.found.labels,
        data=material.found.fingerprint,
        split=SPLIT_VERSION,
        example=material.example_in_words,
        board=board.model,
        supply_millivolts=board.millivolts,
        engine=board.engine,
        preset=settings.preset,
        pool=settings.pool,
        seed=settings.seed,
        false_alarms_per_hour=settings.false_alarms_per_hour,
        limits=settings.limits,
        fitness=settings.fitness.within(settings.limits),
        evolution=settings.evolution.model_dump(exclude={"generations"}),
        training=settings.training.model_dump(exclude_unset=True),
        space=settings.space.model_dump(mode="json") if settings.space else None,
    )


def _default_folder(name: str, identity: Identity) -> Path:
    """Named after the search, so that different ones never meet. The same one goes on where it is."""
    digest = hashlib.sha256(json.dumps(identity.as_json()).encode()).hexdigest()
    for earlier in sorted(RUNS.glob("*-??????")):
        if earlier.name[:-7] == name and is_same_search(earlier, identity):
            return earlier
    return RUNS / f"{name}-{digest[:6]}"


def _with_first_pool(plan: Plan, store: RunStore) -> Plan:
    """A run keeps the space that it began with, whatever a later evoboard's default is."""
    if store.facts.elapsed_s and store.facts.pool:
        return replace(plan, pool=checked(GenePool, store.facts.pool))
    store.remember(pool=plan.pool.model_dump())
    return plan


def _record_data(store: RunStore, name: str, dataset: Dataset, *, is_synthetic: bool, console: Console) -> None:
    notes = [SYNTHETIC_NOTE, *dataset.notes] if is_synthetic else dataset.notes
    facts = DataFacts(name=name, kind=dataset.form.kind, examples=dataset.counts, synthetic=is_synthetic, notes=notes)
    store.remember(data=facts)
    assert store.facts.identity
    counts = ", ".join(f"{count:,} {part}" for part, count in dataset.counts.items())
    targets = ", ".join(dataset.labels) or "a number to predict"
    console.print(f"Data: {name}; {targets}; {store.facts.identity.example}: {counts}")
    for note in notes:
        console.print(f"  {note}")


def _status(progress: Progress, task: Task) -> str:
    status = f"{progress.phase}, {progress.proposed} candidates"
    if progress.left_s is not None:
        minutes, seconds = divmod(round(progress.left_s), 60)
        status = f"{minutes}:{seconds:02} left, {status}"
    if leader := progress.leader:
        assert leader.cost and leader.score
        score = f"validation {task.headline_title} {leader.score.figures[task.headline]:.4g}"
        status += f"; best: {score}, {leader.cost.in_words}"
    return status
