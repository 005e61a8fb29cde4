"""The loop: propose, measure, train what could matter, select.

Results join the population in the order in which their candidates were proposed, and always the same number
of proposals later. So the course of a search does not depend on which worker happens to finish first.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from codegen.graph import ModelError
from host.errors import InputError
from host.evolution.breeding import propose
from host.evolution.candidate import Candidate, State
from host.evolution.objective import Fitness, Limits
from host.evolution.population import Population
from host.measuring.result import Measurement
from host.space.genome import Genome
from host.space.pool import GenePool
from host.store.run_store import RunStore
from host.training.job import Failed, Inheritance, Trained, TrainingJob

SEARCH_SHARE = 0.7  # of the time; the finalists get the rest
CLOSING_S = 8.0  # to convert, measure and test the finalists
FINALISTS = 2
HOPELESS_MISSES = 80
HOPELESS_FAILURES = 6
POLL_S = 0.25


class Meter(Protocol):
    """Both raise ModelError for a model that cannot run."""

    def screen(self, genome: Genome) -> Measurement: ...

    def confirm(self, model: bytes) -> Measurement: ...


class Workers(Protocol):
    count: int

    def submit(self, job: TrainingJob) -> None: ...

    def collect(self, timeout_s: float) -> list[Trained | Failed]: ...


@dataclass(frozen=True)
class Plan:
    pool: GenePool
    limits: Limits
    fitness: Fitness
    seed: int
    budget_s: float | None
    max_candidates: int | None


class Search:
    def __init__(self, plan: Plan, store: RunStore, meter: Meter, workers: Workers) -> None:
        self._plan, self._store, self._meter, self._workers = plan, store, meter, workers
        self.population = Population(plan.limits)
        self.on_progress: Callable[[], object] = object
        self.phase = "searching"
        self.proposed = self._searched = self._failures = 0
        self._tried: set[Genome] = set()
        self._underway: deque[int] = deque()  # not yet in the population
        self._latest: dict[int, Candidate] = {}

    def run(self) -> None:
        stored = self._store.candidates()
        for earlier in stored:
            self._make_room()
            self._enter(earlier)
        while self._may_propose():
            self._make_room()
            candidate = propose(self.proposed, self.population, self._tried, self._plan.pool, self._plan.seed)
            if candidate is None or not self._may_propose():
                break
            self._enter(self._screen(candidate))
        self._drain()
        if not self.population.front:
            raise InputError(self._why_nothing_works())
        self._train_finalists(stored if self.proposed == len(stored) else [])

    def _may_propose(self) -> bool:
        plan, has_hope = self._plan, bool(self.population.trained or self._underway)
        if plan.max_candidates is not None and self._searched >= plan.max_candidates:
            return False
        if not self.population.trained and self._failures >= HOPELESS_FAILURES:
            return False
        if not has_hope:
            return self._searched < HOPELESS_MISSES
        return plan.budget_s is None or self._store.elapsed_s < SEARCH_SHARE * plan.budget_s

    def _train_finalists(self, resumed: list[Candidate]) -> None:
        """`resumed` is what the store held, if nothing was added to it since."""
        self.phase = "training the finalists"
        done = [c for c in resumed[-FINALISTS:] if c.is_finalist]
        taken = {finalist.genome for finalist in done}
        contenders = [c for c in self.population.fittest if not c.is_finalist and c.genome not in taken]
        for parent in contenders[: FINALISTS - len(done)]:
            if self._plan.budget_s is not None and self._store.elapsed_s > self._plan.budget_s - 2 * CLOSING_S:
                break
            finalist = Candidate(
                self.proposed, parent.genome, (parent.id,), parent.generation + 1, True, cost=parent.cost
            )
            self._enter(self._save(finalist))
        self._drain()

    def _screen(self, candidate: Candidate) -> Candidate:
        try:
            cost = self._meter.screen(candidate.genome)
        except ModelError as error:
            return self._save(replace(candidate, state=State.REJECTED, reason=str(error)))
        violation = self._plan.limits.violation(cost)
        return self._save(
            replace(candidate, cost=cost, reason=violation, state=State.REJECTED if violation else State.TRAINING)
        )

    def _enter(self, candidate: Candidate) -> None:
        self.proposed += 1
        self._searched += not candidate.is_finalist
        self._tried.add(candidate.genome)
        if candidate.state is State.REJECTED and candidate.validation_accuracy is None:
            self.population.add(candidate)
        else:
            self._underway.append(candidate.id)
            self._latest[candidate.id] = candidate
        if candidate.state is State.TRAINING:
            self._workers.submit(self._job(candidate))
        self._collect(0)

    def _job(self, candidate: Candidate) -> TrainingJob:
        weights = self._store.weights(candidate.parents[0]) if candidate.parents else None
        parent = Inheritance(self._store.candidate(candidate.parents[0]).genome, weights) if weights else None
        deadline_s = None
        if self._plan.budget_s is not None:
            left_s = self._plan.budget_s - self._store.elapsed_s - CLOSING_S
            waits_its_turn = candidate.is_finalist and self._workers.count < FINALISTS and len(self._underway) == 1
            deadline_s = time.time() + left_s / (2 if waits_its_turn else 1)
        return TrainingJob(candidate.id, candidate.genome, self._plan.seed, candidate.is_finalist, parent, deadline_s)

    def _collect(self, timeout_s: float) -> None:
        for result in self._workers.collect(timeout_s):
            candidate = self._latest[result.candidate_id]
            if isinstance(result, Failed):
                self._latest[candidate.id] = self._save(replace(candidate, state=State.FAILED, reason=result.reason))
            else:
                trained = replace(candidate, state=State.TRAINED, validation_accuracy=result.validation_accuracy)
                self._latest[candidate.id] = self._save(self._scored(trained), result)
        self.on_progress()

    def _make_room(self) -> None:
        # More are underway than there are workers, so that none idles while the oldest finishes.
        while len(self._underway) > 2 * self._workers.count:
            self._absorb_oldest()

    def _drain(self) -> None:
        while self._underway:
            self._absorb_oldest()

    def _absorb_oldest(self) -> None:
        while self._latest[self._underway[0]].state is State.TRAINING:
            self._collect(POLL_S)
        candidate = self._latest.pop(self._underway.popleft())
        if candidate.state is State.TRAINED and (candidate.is_finalist or self.population.would_join_front(candidate)):
            candidate = self._save(self._confirmed(candidate))
        self._failures += candidate.state is State.FAILED
        self.population.add(candidate)

    def _confirmed(self, candidate: Candidate) -> Candidate:
        try:
            cost = self._meter.confirm(self._store.model(candidate.id))
        except ModelError as error:
            return replace(candidate, state=State.FAILED, reason=str(error), fitness=None)
        if violation := self._plan.limits.violation(cost):
            return replace(candidate, state=State.REJECTED, reason=violation, cost=cost, fitness=None)
        return self._scored(replace(candidate, state=State.CONFIRMED, cost=cost))

    def _scored(self, candidate: Candidate) -> Candidate:
        assert candidate.cost is not None and candidate.validation_accuracy is not None
        return replace(candidate, fitness=self._plan.fitness.of(candidate.validation_accuracy, candidate.cost))

    def _save(self, candidate: Candidate, result: Trained | None = None) -> Candidate:
        if candidate.state is not State.TRAINING and candidate.decided_at_s is None:
            candidate = replace(candidate, decided_at_s=self._store.elapsed_s)
        self._store.save(candidate, result)
        return candidate

    def _why_nothing_works(self) -> str:
        if failed := [candidate for candidate in self._store.candidates() if candidate.state is State.FAILED]:
            return f"no candidate could be trained; the last one failed because {failed[-1].reason}"
        nearest = self.population.nearest_misses[0]
        return f"none of {self.proposed} candidates met the limits. The nearest miss: {nearest.reason}"
