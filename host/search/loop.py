"""The loop: propose, let the pipeline decide, select.

A search for a number of candidates is repeatable. Its results join the population in the order of their proposals,
and a fixed number of proposals later, whichever worker finishes first. A search against the clock does not wait.
"""

import math
import time
from collections.abc import Callable

from host.records.candidate import Candidate, State
from host.records.errors import InputError
from host.records.genome import Genome
from host.search.pipeline import Meter, Passage, Pipeline, Workers
from host.search.plan import Plan
from host.store.run_store import RunStore
from host.strategies.breeding import propose
from host.strategies.population import Population

CLOSING_S = 8.0  # to convert, measure and test the finalists, and write the report
GRACE_SHARE = 0.03  # of the time, for candidates that are still training when the finalists are due
MIN_FINALISTS, MAX_FINALISTS = 2, 8
SAFE_SHARE = 0.99  # of a limit; new weights can cost a few more cycles
HOPELESS_MISSES, HOPELESS_FAILURES = 100, 6
MIN_LAG, MAX_LAG = 8, 32
FEW_WORKERS, LAG_PER_WORKER = 8, 10  # more workers need a longer lag, or they wait for the slowest
POLL_S = 0.25


class Search:
    def __init__(self, plan: Plan, store: RunStore, meter: Meter, workers: Workers) -> None:
        self._plan, self._store, self._meter, self._workers = plan, store, meter, workers
        self._pipeline = Pipeline(plan, store, meter, workers)
        self._is_repeatable = plan.max_candidates is not None
        if self._is_repeatable and workers.count > FEW_WORKERS:
            self._pipeline.on_trained = self._confirm_ahead
        self._tried: set[Genome] = set()
        self._underway: list[Passage] = []  # not yet in the population
        self._searched, self._extended_at_s = 0, self._note_extension()
        self.population = Population(plan)
        self.on_progress: Callable[[], object] = object
        self.phase = "searching"
        self.proposed = 0

    def run(self) -> None:
        finalists: list[Candidate] = []  # since the last ordinary candidate
        for earlier in self._store.candidates():
            self._settle(0 if earlier.is_finalist and not finalists else self._room())
            self._enter(earlier, self._deadline_s(1 if earlier.is_finalist else None))
            finalists = [*finalists, earlier] if earlier.is_finalist else []
        while self._may_propose():
            self._settle(self._room())
            candidate = propose(self.proposed, self.population, self._tried, self._plan)
            if candidate is None or not self._may_propose():
                break
            self._store.save(candidate)
            self._enter(candidate, self._deadline_s(None))
            finalists = []
        if not finalists:
            self._settle(0)
        if not self.population.front:
            raise InputError(self._why_nothing_works())
        self._train_finalists({finalist.genome for finalist in finalists})

    def _may_propose(self) -> bool:
        plan, population = self._plan, self.population
        if plan.max_candidates is not None and self._searched >= plan.max_candidates:
            return False
        if not population.trained:
            if population.failed >= HOPELESS_FAILURES:
                return False
            if not any(passage.candidate.state in (State.TRAINING, State.TRAINED) for passage in self._underway):
                return population.rejected < max(HOPELESS_MISSES, 2 * plan.evolution.population)
        return plan.budget_s is None or self._store.elapsed_s < self._search_end_s(plan.budget_s)

    def _search_end_s(self, budget_s: float) -> float:
        finalists_s = self._plan.evolution.finalist_share * (budget_s - self._extended_at_s)
        return budget_s - (finalists_s if self._finalist_count() else CLOSING_S)

    def _note_extension(self) -> float:
        """When the run was last given more time. What is new is shared out between search and finalists again."""
        budget_s, extended_at_s = self._store.fact("schedule") or (None, 0.0)
        if self._store.states() and (self._plan.budget_s or 0) > (budget_s or 0):
            extended_at_s = self._store.fact("elapsed_s")
        self._store.set_fact("schedule", (self._plan.budget_s, extended_at_s))
        return extended_at_s

    def _deadline_s(self, finalist_turn: float | None) -> float | None:
        """`finalist_turn` is the share of the remaining time after which a finalist must be done."""
        budget_s, now_s = self._plan.budget_s, self._store.elapsed_s
        if budget_s is None:
            return None
        if finalist_turn is None:
            return min(self._search_end_s(budget_s) + GRACE_SHARE * budget_s, budget_s - CLOSING_S)
        return now_s + finalist_turn * (budget_s - CLOSING_S - now_s)

    def _finalist_count(self) -> int:
        if self._plan.evolution.finalists is not None:
            return self._plan.evolution.finalists
        return MIN_FINALISTS if self._is_repeatable else min(self._workers.count, MAX_FINALISTS)

    def _train_finalists(self, taken: set[Genome]) -> None:
        self.phase, plan = "training the finalists", self._plan
        contenders = [candidate for candidate in self.population.fittest if candidate.genome not in taken]
        contenders.sort(key=lambda c: c.cost is not None and plan.limits.used_share(c.cost) > SAFE_SHARE)
        chosen = contenders[: max(0, self._finalist_count() - len(taken))]
        if plan.budget_s is None or self._store.elapsed_s < plan.budget_s - 2 * CLOSING_S:
            rounds = math.ceil(len(chosen) / self._workers.count)
            for index, parent in enumerate(chosen):
                lineage = (parent.id,), parent.generation + 1
                finalist = Candidate(self.proposed, parent.genome, *lineage, True, State.TRAINING, cost=parent.cost)
                self._store.save(finalist)
                self._enter(finalist, self._deadline_s((index // self._workers.count + 1) / rounds))
        self._settle(0)

    def _enter(self, candidate: Candidate, deadline_s: float | None) -> None:
        self.proposed += 1
        self._searched += not candidate.is_finalist
        self._tried.add(candidate.genome)
        self._underway.append(Passage(candidate, self.population.merit_to_matter, deadline_s))
        self._pipeline.resume(self._underway[-1])

    def _room(self) -> int:
        """How many may still be underway when the next is proposed."""
        evolution, workers = self._plan.evolution, self._workers.count
        if evolution.scheme == "generational" and self.proposed % evolution.population == 0:
            return 0
        if not self._is_repeatable:
            return workers + workers // 4 + self._meter.count
        if workers > FEW_WORKERS:
            return LAG_PER_WORKER * workers
        return min(max(self.proposed // 8, MIN_LAG), MAX_LAG)

    def _settle(self, room: int) -> None:
        timeout_s = 0.0
        while True:
            before_s = time.monotonic()
            self._pipeline.handle_results(timeout_s)
            if self._meter.is_lost:
                self._store.discount(time.monotonic() - before_s)
            if self._is_repeatable:
                while len(self._underway) > room and self._absorb(self._underway[0]):
                    del self._underway[0]
            else:
                self._underway = [passage for passage in self._underway if not self._absorb(passage)]
            self.on_progress()
            if len(self._underway) <= room:
                return
            timeout_s = POLL_S

    def _absorb(self, passage: Passage) -> bool:
        candidate = passage.candidate
        if passage.is_busy:
            return False
        if candidate.state is State.TRAINED and (candidate.is_finalist or self.population.would_join_front(candidate)):
            self._pipeline.confirm(passage)
            return False
        self.population.add(candidate)
        return True

    def _confirm_ahead(self, passage: Passage) -> None:
        """In its turn, it would hold up everything behind it."""
        if self.population.would_join_front(passage.candidate):
            self._pipeline.prepare_confirmation(passage)

    def _why_nothing_works(self) -> str:
        if failed := self._store.candidates(State.FAILED):
            return f"no candidate could be trained; the last one failed because {failed[-1].reason}"
        nearest = self.population.nearest_misses[0]
        return f"none of {self.proposed} candidates met the limits. The nearest miss: {nearest.reason}"
