"""The candidates worth breeding from: the fittest, the Pareto front and the nearest misses."""

from random import Random

import moocore
import numpy as np

from host.evolution.candidate import Candidate, State
from host.evolution.objective import Limits

FITTEST_KEPT = 12
MISSES_KEPT = 3
TOURNAMENT_SIZE = 3
FRONT_PARENT_SHARE = 0.15


def pareto_front(candidates: list[Candidate]) -> list[Candidate]:
    """Of accuracy, time, energy and memory, the fittest first."""
    ranked = sorted(candidates, key=lambda candidate: candidate.rank)
    points = [
        (-c.validation_accuracy, c.cost.latency_ms, c.cost.energy_mj or 0, c.cost.flash_bytes + c.cost.ram_bytes)
        for c in ranked
        if c.cost and c.validation_accuracy is not None
    ]
    kept = moocore.is_nondominated(np.array(points, float)) if points else []
    return [candidate for candidate, is_kept in zip(ranked, kept, strict=True) if is_kept]


class Population:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.fittest: list[Candidate] = []
        self.front: list[Candidate] = []
        self.nearest_misses: list[Candidate] = []
        self.trained = 0

    def would_join_front(self, candidate: Candidate) -> bool:
        return any(member is candidate for member in pareto_front([*self.front, candidate]))

    def add(self, candidate: Candidate) -> None:
        if candidate.state is State.REJECTED:
            self.nearest_misses = sorted([*self.nearest_misses, candidate], key=self._miss)[:MISSES_KEPT]
        elif candidate.fitness is not None:
            self.trained += 1
            self.fittest = sorted([*self.fittest, candidate], key=lambda member: member.rank)[:FITTEST_KEPT]
            if candidate.state is State.CONFIRMED:
                self.front = pareto_front([*self.front, candidate])

    def select(self, random: Random) -> Candidate:
        if self.front and random.random() < FRONT_PARENT_SHARE:
            return random.choice(self.front)
        return min(random.choices(self.fittest, k=TOURNAMENT_SIZE), key=lambda member: member.rank)

    def _miss(self, candidate: Candidate) -> float:
        return self._limits.miss(candidate.cost) if candidate.cost else np.inf
