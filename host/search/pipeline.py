"""Takes candidates through board and workers, several at a time, and stores every step."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from codegen.graph import ModelError
from codegen.toolchain import ToolchainError
from host.places.place import Meter, Workers
from host.records.candidate import Candidate, State
from host.records.job import Failed, Inheritance, Trained, TrainingJob
from host.records.measurement import Measurement
from host.search.clock import Clock
from host.store.run_store import RunStore
from host.strategies.plan import Plan
from host.strategies.strategy import Effort, Strategy

MAX_REASON_CHARACTERS = 500


@dataclass(kw_only=True)
class Passage:
    candidate: Candidate
    strategy: Strategy
    effort: Effort
    deadline_s: float | None  # on the run's clock
    is_busy: bool = False


Handler = Callable[[Passage, Any], None]


class Pipeline:
    def __init__(self, plan: Plan, store: RunStore, clock: Clock, meter: Meter, workers: Workers) -> None:
        self._plan = plan
        self._store = store
        self._clock = clock
        self._meter = meter
        self._workers = workers
        self._finished: queue.SimpleQueue[tuple[Passage, Future[Any], Handler]] = queue.SimpleQueue()
        self.failures = 0  # in this sitting

    def resume(self, passage: Passage) -> None:
        """Starts whatever its candidate needs next in order to be decided."""
        if passage.candidate.state is State.PROPOSED:
            self._await(passage, self._meter.screen(passage.candidate.genome), self._screened)
        elif passage.candidate.state is State.TRAINING:
            self._await(passage, self._workers.train(self._job(passage)), self._trained)

    def confirm(self, passage: Passage) -> None:
        self._await(passage, self._meter.confirm(self._store.model(passage.candidate.id)), self._confirmed)

    def handle_results(self, timeout_s: float) -> None:
        """Waits that long for the first."""
        while True:
            try:
                passage, future, handle = self._finished.get(timeout=timeout_s)
            except queue.Empty:
                return
            timeout_s = 0
            passage.is_busy = False
            try:
                result = future.result()
            except ModelError as error:
                is_new = passage.candidate.state is State.PROPOSED
                self._drop(passage, State.REJECTED if is_new else State.FAILED, str(error))
            except ToolchainError as error:
                self._drop(passage, State.FAILED, str(error)[:MAX_REASON_CHARACTERS])
            else:
                handle(passage, result)

    def _await(self, passage: Passage, future: Future[Any], handle: Handler) -> None:
        passage.is_busy = True
        future.add_done_callback(lambda _: self._finished.put((passage, future, handle)))

    def _screened(self, passage: Passage, cost: Measurement) -> None:
        violation = self._plan.limits.violation(cost)
        state = State.REJECTED if violation else State.TRAINING
        self._save(passage, replace(passage.candidate, cost=cost, reason=violation, state=state))
        self.resume(passage)

    def _trained(self, passage: Passage, result: Trained | Failed) -> None:
        if isinstance(result, Failed):
            self._drop(passage, State.FAILED, result.reason)
            return
        cost, fitness = passage.candidate.cost, self._plan.fitness
        assert cost is not None
        candidate = replace(
            passage.candidate,
            state=State.TRAINED,
            score=result.score,
            steps=result.steps,
            fitness=fitness.of(result.score.quality, cost),
            merit=fitness.of(result.varied_quality, cost),
        )
        self._save(passage, candidate, result)

    def _confirmed(self, passage: Passage, cost: Measurement) -> None:
        passage.candidate = replace(passage.candidate, cost=cost)
        if violation := self._plan.limits.violation(cost):
            self._drop(passage, State.REJECTED, violation)
            return
        assert passage.candidate.score is not None
        fitness = self._plan.fitness.of(passage.candidate.score.quality, cost)
        self._save(passage, replace(passage.candidate, state=State.CONFIRMED, fitness=fitness))

    def _drop(self, passage: Passage, state: State, reason: str) -> None:
        if state is State.FAILED:
            self.failures += 1
        self._save(passage, replace(passage.candidate, state=state, reason=reason, fitness=None))

    def _save(self, passage: Passage, candidate: Candidate, result: Trained | None = None) -> None:
        now_s = self._clock.elapsed_s
        if candidate.is_decided and candidate.decided_at_s is None:
            candidate = replace(candidate, decided_at_s=now_s)
        self._store.save(candidate, now_s, result)
        passage.candidate = candidate

    def _job(self, passage: Passage) -> TrainingJob:
        candidate, effort, plan = passage.candidate, passage.effort, self._plan
        parent = deadline_s = max_duration_s = None
        if effort.donor is not None:
            parent = self._inheritance(effort.donor)
        if passage.deadline_s is not None:
            deadline_s = time.time() + passage.deadline_s - self._clock.elapsed_s
        if plan.budget_s is not None and effort.budget_share is not None:
            max_duration_s = effort.budget_share * plan.budget_s
        return TrainingJob(
            candidate_id=candidate.id,
            genome=candidate.genome,
            stages=effort.stages,
            seed=plan.seed,
            recipe=plan.recipe,
            parent=parent,
            copies=effort.copies,
            deadline_s=deadline_s,
            max_duration_s=max_duration_s,
        )

    def _inheritance(self, donor: int) -> Inheritance | None:
        """A founder from an earlier result has weights before it trains, and even if it is over a limit."""
        if weights := self._store.weights(donor):
            return Inheritance(genome=self._store.candidate(donor).genome, weights=weights)
        return self._plan.founders[donor] if donor < len(self._plan.founders) else None
