"""Where a search stands: its fittest candidates, its Pareto front and its nearest misses."""

import math

from host.records.candidate import Candidate, State
from host.records.objective import Fitness, Limits
from host.selection.front import pareto_front

MISSES_KEPT = 3


class Standings:
    def __init__(self, limits: Limits, fitness: Fitness, fittest_kept: int) -> None:
        self._limits = limits
        self._fitness = fitness
        self._fittest_kept = fittest_kept
        self.fittest: list[Candidate] = []  # by merit
        self.front: list[Candidate] = []
        self.nearest_misses: list[Candidate] = []
        self.trained = 0
        self.rejected = 0

    def would_join_front(self, candidate: Candidate) -> bool:
        return any(member is candidate for member in pareto_front([*self.front, candidate], self._fitness))

    def add(self, candidate: Candidate) -> None:
        if candidate.state is State.REJECTED:
            self.rejected += 1
            self.nearest_misses = sorted([*self.nearest_misses, candidate], key=self._miss)[:MISSES_KEPT]
        elif candidate.fitness is not None:
            self.trained += 1
            if not candidate.is_finalist:  # its long training would crowd out every child
                ranked = sorted([*self.fittest, candidate], key=lambda member: member.breeding_rank)
                self.fittest = ranked[: self._fittest_kept]
            if candidate.state is State.CONFIRMED:
                self.front = pareto_front([*self.front, candidate], self._fitness)

    def _miss(self, candidate: Candidate) -> float:
        return self._limits.used_share(candidate.cost) if candidate.cost else math.inf
