"""The candidates worth breeding from: the fittest, the Pareto front and the nearest misses."""

import math
from collections.abc import Sequence
from random import Random

import moocore
import numpy as np

from host.records.candidate import Candidate, State
from host.records.objective import Fitness
from host.search.plan import Plan

MISSES_KEPT = 3
TOURNAMENT_SIZE = 3
FRONT_PARENT_SHARE = 0.1


def _objectives(candidates: Sequence[Candidate], fitness: Fitness) -> np.ndarray:
    """Error, and each cost as a share of its scale."""
    rows = [
        (1 - c.validation_accuracy, c.cost.latency_ms, c.cost.energy_mj or 0, fitness.memory_bytes(c.cost))
        for c in candidates
        if c.cost and c.validation_accuracy is not None
    ]
    return np.array(rows) / (1, fitness.time_scale_ms, fitness.energy_scale_mj, fitness.memory_scale_bytes)


def pareto_front(candidates: Sequence[Candidate], fitness: Fitness) -> list[Candidate]:
    """Of accuracy, time, energy and memory, the fittest first."""
    ranked = sorted(candidates, key=lambda candidate: candidate.rank)
    kept = moocore.is_nondominated(_objectives(ranked, fitness)) if ranked else []
    return [candidate for candidate, is_kept in zip(ranked, kept, strict=True) if is_kept]


def hypervolume(front: Sequence[Candidate], fitness: Fitness) -> float:
    return float(moocore.hypervolume(_objectives(front, fitness), ref=np.ones(4))) if front else 0.0


class Population:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.fittest: list[Candidate] = []
        self.front: list[Candidate] = []
        self.nearest_misses: list[Candidate] = []
        self.by_generation: dict[int, list[Candidate]] = {}  # the trained ones of the last two
        self.trained = self.rejected = self.failed = 0

    @property
    def merit_to_matter(self) -> float:
        """Tournaments seldom choose from the weaker half. Founders all stop early, and their children train on."""
        if len(self.fittest) < self._plan.evolution.population:
            return math.inf if self._plan.evolution.scheme == "steady" else -math.inf
        return -self.fittest[len(self.fittest) // 2 - 1].breeding_rank[0]

    def would_join_front(self, candidate: Candidate) -> bool:
        return any(member is candidate for member in pareto_front([*self.front, candidate], self._plan.fitness))

    def add(self, candidate: Candidate) -> None:
        self.failed += candidate.state is State.FAILED
        if candidate.state is State.REJECTED:
            self.rejected += 1
            self.nearest_misses = sorted([*self.nearest_misses, candidate], key=self._miss)[:MISSES_KEPT]
        elif candidate.fitness is not None:
            self.trained += 1
            if not candidate.is_finalist:  # its long training would crowd out every child
                ranked = sorted([*self.fittest, candidate], key=lambda member: member.breeding_rank)
                self.fittest = ranked[: self._plan.evolution.population]
            if candidate.state is State.CONFIRMED:
                self.front = pareto_front([*self.front, candidate], self._plan.fitness)
            if self._plan.evolution.scheme == "generational":
                self.by_generation.setdefault(candidate.generation, []).append(candidate)
                self.by_generation.pop(candidate.generation - 2, None)

    def select(self, random: Random) -> Candidate:
        if self.front and random.random() < FRONT_PARENT_SHARE:
            return random.choice(self.front)
        return min(random.choices(self.fittest, k=TOURNAMENT_SIZE), key=lambda member: member.breeding_rank)

    def _miss(self, candidate: Candidate) -> float:
        return self._plan.limits.used_share(candidate.cost) if candidate.cost else math.inf
