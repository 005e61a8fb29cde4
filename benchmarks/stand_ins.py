"""A formula in place of board and training, for trying the coordinator alone."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from host.kinds.audio import Audio
from host.records.genome import Genome, genome_from_json, genome_to_json
from host.records.job import Failed, Lengths, Trained, TrainingJob
from host.records.measurement import Measurement
from host.records.objective import Limits
from host.records.run import DataFacts, Identity
from host.search.loop import Search
from host.search.settings import read_pool
from host.store.run_store import RunStore
from host.strategies.plan import Plan
from host.tasks.classify import Classify
from host.tasks.classify.scoring import accuracy_score

FAILING_SHARE = 17
VALIDATION_EXAMPLES = 400
PLAN = Plan(
    pool=read_pool(Audio.default_space),
    lengths=Lengths(epoch_steps=40, usual_steps=400, long_steps=4000),
    limits=Limits(max_ms=30),
)


def total(genome: Genome, setting: str) -> int:
    return sum(dict(gene.settings).get(setting, 0) for gene in genome)


class FormulaMeter:
    is_lost = False

    def __init__(self, count: int = 1, duration_s: float = 0.0, slowdown: float = 1.0) -> None:
        """With its final weights, a model takes `slowdown` times as long."""
        self.count = count
        self._duration_s = duration_s
        self._slowdown = slowdown
        self._threads = ThreadPoolExecutor(count)

    def screen(self, genome: Genome) -> Future[Measurement]:
        return self._threads.submit(self._cost, genome, 1.0)

    def confirm(self, model: bytes) -> Future[Measurement]:
        return self._threads.submit(self._cost, genome_from_json(model.decode()), self._slowdown)

    def _cost(self, genome: Genome, factor: float) -> Measurement:
        time.sleep(self._duration_s)
        latency_ms = 1 + total(genome, "channels") / 5
        return Measurement(
            board="nrf52840dk",
            engine="compiled",
            simulated=True,
            cycles=1,
            latency_ms=latency_ms * factor,
            flash_bytes=1000,
            ram_bytes=1000,
            energy_mj=latency_ms / 100,
        )


class FormulaWorkers:
    def __init__(self, count: int, duration_s: Callable[[TrainingJob], float]) -> None:
        self.count = count
        self._duration_s = duration_s
        self._threads = ThreadPoolExecutor(count)
        self.jobs: dict[int, TrainingJob] = {}  # by candidate
        self.spans_s: dict[int, tuple[float, float]] = {}

    def train(self, job: TrainingJob) -> Future[Trained | Failed]:
        self.jobs[job.candidate_id] = job
        return self._threads.submit(self._train, job)

    def _train(self, job: TrainingJob) -> Trained | Failed:
        started_s = time.monotonic()
        time.sleep(self._duration_s(job))
        self.spans_s[job.candidate_id] = started_s, time.monotonic()
        if job.candidate_id % FAILING_SHARE == 3:
            return Failed(reason="out of memory")
        accuracy = min(1, total(job.genome, "kernel") / 80)
        return Trained(
            score=accuracy_score(accuracy, VALIDATION_EXAMPLES),
            varied_quality=accuracy,
            model=genome_to_json(job.genome).encode(),
            weights=b"weights",
            steps=sum(job.stages),
        )


def open_run(folder: Path, plan: Plan) -> RunStore:
    """With the facts that a report needs."""
    folder.mkdir(exist_ok=True)
    store = RunStore(folder, is_writer=True)
    identity = Identity(
        task=Classify.name, classes=["a", "b"], example="a formula", supply_millivolts=3000, fitness=plan.fitness
    )
    data = DataFacts(name="stand-in", kind=Audio.name, examples={"validation": VALIDATION_EXAMPLES})
    store.remember(identity=identity, data=data)
    return store


def formula_search(store: RunStore, plan: Plan, workers: FormulaWorkers, meter: FormulaMeter | None = None) -> None:
    Search(plan=plan, store=store, meter=meter or FormulaMeter(), workers=workers).run()
