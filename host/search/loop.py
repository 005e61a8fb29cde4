"""The loop, which moves candidates between strategy, boards, workers and store."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from host.places.place import Meter, Workers
from host.records.candidate import Candidate, State
from host.records.errors import InputError
from host.search.clock import Clock
from host.search.order import order_for
from host.search.pipeline import Passage, Pipeline
from host.selection.standings import Standings
from host.store.run_store import RunStore
from host.strategies import STRATEGIES
from host.strategies.finalists import Finalists
from host.strategies.plan import Plan
from host.strategies.strategy import Strategy

HOPELESS_MISSES, HOPELESS_FAILURES = 100, 6
POLL_S = 0.25


@dataclass(frozen=True, kw_only=True)
class Progress:
    phase: str
    proposed: int
    left_s: float | None
    leader: Candidate | None


class Search:
    def __init__(
        self,
        *,
        plan: Plan,
        store: RunStore,
        meter: Meter,
        workers: Workers,
        started_s: float | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._plan = plan
        self._store = store
        self._meter = meter
        self._workers = workers
        self._on_progress = on_progress
        self._clock = Clock(plan, store.facts, workers.count, started_s or time.monotonic())
        store.remember(schedule=self._clock.schedule)
        self._order = order_for(plan, workers.count, meter.count)
        self._pipeline = Pipeline(plan, store, self._clock, meter, workers)
        self._standings = Standings(plan.limits, plan.fitness, plan.evolution.population)
        self._strategy = STRATEGIES[plan.evolution.scheme](plan, self._standings)
        self._finalists: Finalists | None = None  # unless the strategy has had the last turn
        self._underway: list[Passage] = []  # not yet in the standings
        self._proposed = 0
        self._searched = 0
        self._is_exhausted = False

    def run(self) -> None:
        for stored in self._store.candidates():
            strategy = self._finalist_round() if stored.is_finalist else self._strategy
            self._make_room(strategy)
            self._enter(stored, strategy)
        self._run_rounds()
        self._store.remember(ending=self._why_it_ends_early())
        if not self._standings.front:
            raise InputError(self._why_nothing_works())

    def _run_rounds(self) -> None:
        while True:
            self._follow(self._strategy, self._may_search)
            searched_s = self._clock.elapsed_s
            self._follow(self._finalist_round(), self._clock.allows_finalists)
            self._settle(0)
            if not (self._standings.front and self._clock.allows_another_round()) or self._why_it_ends_early():
                return
            self._clock.begin_round(finalists_s=self._clock.elapsed_s - searched_s)
            self._store.remember(schedule=self._clock.schedule)

    def _why_it_ends_early(self) -> str | None:
        if not self._clock.allows_another_round():
            return None
        if self._is_exhausted:
            return "it found no more genomes in the space that it had not tried"
        if self._plan.max_candidates is not None and self._searched >= self._plan.max_candidates:
            return "the candidates that were asked for have had their longest training"
        return None

    def _finalist_round(self) -> Finalists:
        if self._finalists is None:
            self._finalists = Finalists(self._plan, self._standings, self._workers.count, self._strategy)
        return self._finalists

    def _follow(self, strategy: Strategy, may_go_on: Callable[[], bool]) -> None:
        while may_go_on():
            self._make_room(strategy)
            if not may_go_on():
                return
            candidate = strategy.ask(self._proposed)
            if candidate is None:
                self._is_exhausted |= strategy is self._strategy
                return
            self._store.save(candidate, self._clock.elapsed_s)
            self._enter(candidate, strategy)

    def _may_search(self) -> bool:
        plan = self._plan
        if plan.max_candidates is not None and self._searched >= plan.max_candidates:
            return False
        if not self._standings.trained:
            if self._pipeline.failures >= HOPELESS_FAILURES:
                return False
            if not any(passage.candidate.state in (State.TRAINING, State.TRAINED) for passage in self._underway):
                return self._standings.rejected < max(HOPELESS_MISSES, 2 * plan.evolution.population)
        return self._clock.allows_searching()

    def _enter(self, candidate: Candidate, strategy: Strategy) -> None:
        self._proposed += 1
        if strategy is self._strategy:
            self._searched += 1
            self._finalists = None
        effort = strategy.start(candidate)
        deadline_s = self._clock.deadline_s(effort.remaining_share)
        passage = Passage(candidate=candidate, strategy=strategy, effort=effort, deadline_s=deadline_s)
        self._underway.append(passage)
        self._pipeline.resume(passage)

    def _make_room(self, strategy: Strategy) -> None:
        if strategy.needs_all_results(self._proposed):
            self._settle(0)
        elif strategy is self._strategy:  # the finalists share the time that is left, so all set out at once
            self._settle(self._order.room(self._proposed))

    def _settle(self, room: int) -> None:
        """Waits until no more than `room` candidates are underway."""
        timeout_s = 0.0
        while True:
            before_s = time.monotonic()
            self._pipeline.handle_results(timeout_s)
            if self._meter.is_lost:
                self._clock.discount(time.monotonic() - before_s)
            self._underway = self._order.release(self._underway, room, self._absorb)
            if self._on_progress:
                self._on_progress(self._progress())
            if len(self._underway) <= room:
                return
            timeout_s = POLL_S

    def _absorb(self, passage: Passage) -> bool:
        candidate = passage.candidate
        if passage.is_busy:
            return False
        if candidate.state is State.TRAINED and (candidate.is_finalist or self._standings.would_join_front(candidate)):
            self._pipeline.confirm(passage)
            return False
        self._standings.add(candidate)
        passage.strategy.tell(candidate)
        return True

    def _progress(self) -> Progress:
        phase = "training the finalists" if self._finalists else "searching"
        return Progress(
            phase="paused for the board" if self._meter.is_lost else phase,
            proposed=self._proposed,
            left_s=self._clock.left_s,
            leader=next(iter(self._standings.front), None),
        )

    def _why_nothing_works(self) -> str:
        if failed := self._store.candidates(State.FAILED):
            return f"no candidate could be trained; the last one failed because {failed[-1].reason}"
        nearest = self._standings.nearest_misses[0]
        return f"none of {self._proposed} candidates met the limits. The nearest miss: {nearest.reason}"
