"""The strategy that follows any other: it trains the fittest on, at length."""

import math

from host.records.candidate import Candidate, State
from host.records.objective import Limits
from host.selection.standings import Standings
from host.strategies.plan import Plan
from host.strategies.strategy import Effort, Strategy

SAFE_SHARE = 0.99  # of a limit; new weights can cost a few more cycles
MAX_UNTIMED_EXAMPLES = 960_000
SPREAD = (1 / 2, 1 / 4, 2)  # of the first finalist's time
LONE_WORKERS_SHARE = 0.6  # of the time, for the first finalist, if the spread ones need the same worker


class Finalists(Strategy):
    """One round of them. Without a limit, the user will choose from the front, so they are spread along it."""

    def __init__(self, plan: Plan, standings: Standings, workers: int, source: Strategy) -> None:
        super().__init__(plan, standings)
        self._source = source
        self._workers = workers
        self._count = plan.finalists(workers)
        self._is_spread = plan.evolution.finalists is None and not plan.is_repeatable and plan.limits == Limits()
        if self._is_spread:
            self._count = max(self._count, 1 + len(SPREAD))
        if plan.max_candidates:
            self._count = min(self._count, plan.max_candidates)
        self._started: list[Candidate] = []

    def needs_all_results(self, candidate_id: int) -> bool:
        return not self._started

    def ask(self, candidate_id: int) -> Candidate | None:
        parent = self._next_parent() if len(self._started) < self._count else None
        if parent is None:
            return None
        return Candidate(
            id=candidate_id,
            genome=parent.genome,
            parents=(parent.id,),
            generation=parent.generation + 1,
            is_finalist=True,
            state=State.TRAINING,
            cost=parent.cost,
        )

    def start(self, candidate: Candidate) -> Effort:
        share = self._share_of_time(len(self._started))
        self._started.append(candidate)
        lengths = self.plan.lengths
        steps = lengths.long_steps
        if self.plan.is_repeatable:
            steps = min(steps, MAX_UNTIMED_EXAMPLES // self.plan.recipe.batch)
        return Effort(stages=(steps,), donor=candidate.parents[0], copies=lengths.long_copies, remaining_share=share)

    def _share_of_time(self, place: int) -> float:
        """After which it must be done. Where there are more finalists than workers, they take turns."""
        if not self._is_spread or self._count <= self._workers:
            return min(1, (place // self._workers + 1) / math.ceil(self._count / self._workers))
        if self._workers == 1:
            return min(1, LONE_WORKERS_SHARE + (1 - LONE_WORKERS_SHARE) * place / (self._count - 1))
        others = self._workers - 1
        return min(1, math.ceil(place / others) / math.ceil((self._count - 1) / others)) if place else 1

    def _next_parent(self) -> Candidate | None:
        started = {candidate.genome for candidate in self._started}
        if self._is_spread and 0 < len(self._started) <= len(SPREAD):
            wanted_ms = _time_ms(self._started[0]) * SPREAD[len(self._started) - 1]
            members = [member for member in self.standings.front if member.genome not in started]
            if members:
                return min(members, key=lambda member: abs(math.log(_time_ms(member) / wanted_ms)))
        contenders = [candidate for candidate in self._source.favourites() if candidate.genome not in started]
        return min(contenders, key=self._is_at_a_limit, default=None)

    def _is_at_a_limit(self, candidate: Candidate) -> bool:
        return candidate.cost is not None and self.plan.limits.used_share(candidate.cost) > SAFE_SHARE


def _time_ms(candidate: Candidate) -> float:
    assert candidate.cost
    return candidate.cost.charged_ms
