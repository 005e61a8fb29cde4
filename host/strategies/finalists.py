"""The strategy that follows any other: it trains the fittest on, at length."""

import math

from host.records.candidate import Candidate, State
from host.records.genome import Genome
from host.selection.standings import Standings
from host.strategies.plan import Plan
from host.strategies.strategy import Effort, Strategy, first_parent

SAFE_SHARE = 0.99  # of a limit; new weights can cost a few more cycles
MAX_UNTIMED_STEPS = 20_000


class Finalists(Strategy):
    """One round of them. A run that is extended has another."""

    def __init__(self, plan: Plan, standings: Standings, workers: int) -> None:
        super().__init__(plan, standings)
        self._workers = workers
        self._count = plan.finalists(workers)
        self._started: list[Genome] = []

    def needs_all_results(self, candidate_id: int) -> bool:
        return not self._started

    def ask(self, candidate_id: int) -> Candidate | None:
        contenders = [candidate for candidate in self.standings.fittest if candidate.genome not in self._started]
        if not contenders or len(self._started) >= self._count:
            return None
        parent = min(contenders, key=self._is_at_a_limit)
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
        """Where there are more finalists than workers, they take turns."""
        turn = len(self._started) // self._workers + 1
        turns = max(turn, math.ceil(self._count / self._workers))
        self._started.append(candidate.genome)
        lengths = self.plan.lengths
        steps = min(lengths.long_steps, MAX_UNTIMED_STEPS) if self.plan.budget_s is None else lengths.long_steps
        donor = first_parent(candidate, self.plan)
        return Effort(stages=(steps,), donor=donor, copies=lengths.long_copies, remaining_share=turn / turns)

    def _is_at_a_limit(self, candidate: Candidate) -> bool:
        return candidate.cost is not None and self.plan.limits.used_share(candidate.cost) > SAFE_SHARE
