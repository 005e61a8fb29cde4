"""Takes candidates through board and workers, several at a time, and stores every step."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

from codegen.graph import ModelError
from host.records.candidate import Candidate, State
from host.records.genome import Genome
from host.records.job import Failed, Inheritance, Trained, TrainingJob
from host.records.measurement import Measurement
from host.search.plan import Plan
from host.store.run_store import RunStore

MAX_CANDIDATE_SHARE = 0.06  # of the time, so that a search on heavy data still tries several


class Meter(Protocol):
    """A model that cannot run ends in a ModelError."""

    count: int

    @property
    def is_lost(self) -> bool: ...

    def screen(self, genome: Genome) -> Future[Measurement]: ...

    def confirm(self, model: bytes) -> Future[Measurement]: ...


class Workers(Protocol):
    count: int

    def train(self, job: TrainingJob) -> Future[Trained | Failed]: ...


@dataclass
class Passage:
    candidate: Candidate
    merit_to_matter: float
    deadline_s: float | None  # on the run's clock
    is_busy: bool = False
    confirmation: Future[Measurement] | None = None


class Pipeline:
    def __init__(self, plan: Plan, store: RunStore, meter: Meter, workers: Workers) -> None:
        self._plan, self._store, self._meter, self._workers = plan, store, meter, workers
        self.on_trained: Callable[[Passage], object] = id
        self._finished: queue.SimpleQueue[tuple[Passage, Future[Any], Callable[..., None]]] = queue.SimpleQueue()

    def resume(self, passage: Passage) -> None:
        """Starts whatever its candidate needs next in order to be decided."""
        if passage.candidate.state is State.PROPOSED:
            self._await(passage, self._meter.screen(passage.candidate.genome), self._screened)
        elif passage.candidate.state is State.TRAINING:
            self._await(passage, self._workers.train(self._job(passage)), self._trained)

    def confirm(self, passage: Passage) -> None:
        self._await(passage, self.prepare_confirmation(passage), self._confirmed)

    def prepare_confirmation(self, passage: Passage) -> Future[Measurement]:
        """The result counts only once `confirm` asks for it."""
        passage.confirmation = passage.confirmation or self._meter.confirm(self._store.model(passage.candidate.id))
        return passage.confirmation

    def handle_results(self, timeout_s: float) -> None:
        with suppress(queue.Empty):
            while True:
                passage, future, handle = self._finished.get(timeout=timeout_s)
                passage.is_busy, timeout_s = False, 0
                try:
                    result = future.result()
                except ModelError as error:
                    state = State.REJECTED if passage.candidate.state is State.PROPOSED else State.FAILED
                    self._update(passage, state=state, reason=str(error), fitness=None)
                else:
                    handle(passage, result)

    def _await(self, passage: Passage, future: Future[Any], handle: Callable[..., None]) -> None:
        passage.is_busy = True
        future.add_done_callback(lambda _: self._finished.put((passage, future, handle)))

    def _screened(self, passage: Passage, cost: Measurement) -> None:
        violation = self._plan.limits.violation(cost)
        self._update(passage, cost=cost, reason=violation, state=State.REJECTED if violation else State.TRAINING)
        self.resume(passage)

    def _trained(self, passage: Passage, result: Trained | Failed) -> None:
        if isinstance(result, Failed):
            self._update(passage, state=State.FAILED, reason=result.reason)
        else:
            reason = "its training was stopped early" if result.stopped_early else None
            assert passage.candidate.cost is not None
            merit = self._plan.fitness.of(result.varied_accuracy, passage.candidate.cost)
            scores = {"validation_accuracy": result.validation_accuracy, "merit": merit}
            self._update(passage, result, state=State.TRAINED, reason=reason, **scores)
            self.on_trained(passage)

    def _confirmed(self, passage: Passage, cost: Measurement) -> None:
        if violation := self._plan.limits.violation(cost):
            self._update(passage, cost=cost, state=State.REJECTED, reason=violation, fitness=None)
        else:
            self._update(passage, cost=cost, state=State.CONFIRMED)

    def _update(self, passage: Passage, result: Trained | None = None, **changes: Any) -> None:
        candidate = replace(passage.candidate, **changes)
        if candidate.state in (State.TRAINED, State.CONFIRMED):
            assert candidate.cost is not None and candidate.validation_accuracy is not None
            candidate = replace(candidate, fitness=self._plan.fitness.of(candidate.validation_accuracy, candidate.cost))
        if candidate.is_decided and candidate.decided_at_s is None:
            candidate = replace(candidate, decided_at_s=self._store.elapsed_s)
        self._store.save(candidate, result)
        passage.candidate = candidate

    def _job(self, passage: Passage) -> TrainingJob:
        candidate, plan, parent = passage.candidate, self._plan, None
        assert candidate.cost is not None
        inherits = candidate.parents and plan.recipe.inherit_weights
        if inherits and (weights := self._store.weights(candidate.parents[0])):
            parent = Inheritance(self._store.candidate(candidate.parents[0]).genome, weights)
        deadline_s = None if passage.deadline_s is None else time.time() + passage.deadline_s - self._store.elapsed_s
        least_accuracy = max(0.0, plan.fitness.accuracy_for(passage.merit_to_matter, candidate.cost))
        return TrainingJob(
            candidate.id,
            candidate.genome,
            plan.seed,
            plan.recipe,
            candidate.is_finalist,
            parent,
            deadline_s,
            plan.budget_s and MAX_CANDIDATE_SHARE * plan.budget_s,
            least_accuracy,
        )
