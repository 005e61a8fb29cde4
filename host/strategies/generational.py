"""Groh and Kist's strategy: each generation is bred from the last, and replaces it."""

from random import Random

from host.records.candidate import Candidate
from host.selection.standings import Standings
from host.strategies import paper_operators
from host.strategies.plan import Plan
from host.strategies.strategy import Birth, Breeder


class Generational(Breeder):
    def __init__(self, plan: Plan, standings: Standings) -> None:
        super().__init__(plan, standings)
        self._size = plan.evolution.population
        self._trained: dict[int, list[Candidate]] = {}  # of the last two generations

    def needs_all_results(self, candidate_id: int) -> bool:
        return candidate_id % self._size == 0

    def generation(self, candidate_id: int, birth: Birth) -> int:
        return candidate_id // self._size

    def tell(self, candidate: Candidate) -> None:
        if candidate.fitness is not None:
            self._trained.setdefault(candidate.generation, []).append(candidate)
            self._trained.pop(candidate.generation - 2, None)

    def breed(self, candidate_id: int, random: Random) -> Birth:
        """Two different parents, drawn by rank."""
        evolution, pool = self.plan.evolution, self.plan.pool
        last = self._trained.get(candidate_id // self._size - 1, [])
        fittest = sorted(last, key=lambda candidate: candidate.rank)[: evolution.parents]
        if len(fittest) < 2:
            return self.random_birth(candidate_id, random)
        weights = list(range(len(fittest), 0, -1))
        (first,) = random.choices(range(len(fittest)), weights)
        weights[first] = 0
        (second,) = random.choices(fittest, weights)
        child = paper_operators.cross(fittest[first].genome, second.genome, pool, random)
        child = paper_operators.mutate(child, pool, evolution.mutation_percent, random)
        return Birth(genome=child, parents=(fittest[first], second))
