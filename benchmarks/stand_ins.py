"""A formula in place of board and training, for trying the coordinator alone."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from host.records.genome import Genome, genome_from_json, genome_to_json
from host.records.job import Failed, Trained, TrainingJob
from host.records.measurement import Measurement
from host.search.loop import Search
from host.search.plan import Plan
from host.store.run_store import RunStore

FAILING_SHARE = 17


def total(genome: Genome, setting: str) -> int:
    return sum(dict(gene.settings).get(setting, 0) for gene in genome)


class FormulaMeter:
    is_lost = False

    def __init__(self, count: int = 1, duration_s: float = 0.0, slowdown: float = 1.0) -> None:
        """With its final weights, a model takes `slowdown` times as long."""
        self.count, self._duration_s, self._slowdown = count, duration_s, slowdown
        self._threads = ThreadPoolExecutor(count)

    def screen(self, genome: Genome) -> Future[Measurement]:
        return self._threads.submit(self._cost, genome, 1.0)

    def confirm(self, model: bytes) -> Future[Measurement]:
        return self._threads.submit(self._cost, genome_from_json(model.decode()), self._slowdown)

    def _cost(self, genome: Genome, factor: float) -> Measurement:
        time.sleep(self._duration_s)
        latency_ms = 1 + total(genome, "channels") / 5
        cost = Measurement("nrf52840dk", "compiled", True, 1, latency_ms, 1000, 1000, latency_ms / 100)
        return replace(cost, latency_ms=latency_ms * factor)


class FormulaWorkers:
    def __init__(self, count: int, duration_s: Callable[[TrainingJob], float]) -> None:
        self.count, self._duration_s, self._threads = count, duration_s, ThreadPoolExecutor(count)
        self.spans_s: dict[int, tuple[float, float]] = {}  # by candidate

    def train(self, job: TrainingJob) -> Future[Trained | Failed]:
        return self._threads.submit(self._train, job)

    def _train(self, job: TrainingJob) -> Trained | Failed:
        started_s = time.monotonic()
        time.sleep(self._duration_s(job))
        self.spans_s[job.candidate_id] = started_s, time.monotonic()
        if job.candidate_id % FAILING_SHARE == 3:
            return Failed("out of memory")
        accuracy = min(1, total(job.genome, "kernel") / 80)
        return Trained(accuracy, accuracy, genome_to_json(job.genome).encode(), b"weights")


def open_run(folder: Path, plan: Plan) -> RunStore:
    """With the facts that a report needs."""
    folder.mkdir(exist_ok=True)
    store = RunStore(folder, create=True)
    about = {"classes": ["a", "b"], "example": "a formula", "supply_millivolts": 3000, "engine": "compiled"}
    store.set_fact("identity", about | {"fitness": plan.fitness.model_dump()})
    store.set_fact("data", {"name": "stand-in", "examples": {"validation": 400}, "notes": []})
    return store


def formula_search(store: RunStore, plan: Plan, workers: FormulaWorkers, meter: FormulaMeter | None = None) -> None:
    Search(plan, store, meter or FormulaMeter(), workers).run()
