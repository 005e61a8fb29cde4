"""evoboard's own strategy: each child is bred from the fittest so far, without waiting for a generation."""

import math
from random import Random

from host.records.candidate import Candidate
from host.strategies.operators import cross, mutate, resize
from host.strategies.strategy import Birth, Breeder

CROSSOVER_SHARE = 0.15
EXTRA_MUTATION_SHARE = 0.35
GROWTH_SHARE = 0.6  # of the children of a parent that leaves much of the budget unused
ROOM_TO_GROW = 0.75
SHRUNKEN_SHARE, SHRUNKEN_SHARE_WHILE_NONE_FITS = 0.5, 0.8  # of the founders
TOURNAMENT_SIZE = 3
FRONT_PARENT_SHARE = 0.1


class Steady(Breeder):
    def breed(self, candidate_id: int, random: Random) -> Birth:
        if self.standings.trained < self.plan.evolution.population:
            return self._founder(candidate_id, random)
        pool = self.plan.pool
        count = 2 if random.random() < CROSSOVER_SHARE else 1
        parents = tuple(self._select(random) for _ in range(count))
        genome, cost = parents[0].genome, parents[0].cost
        if count == 2:
            genome = cross(genome, parents[1].genome, pool, random)
        elif cost and 0 < self.plan.limits.used_share(cost) < ROOM_TO_GROW and random.random() < GROWTH_SHARE:
            genome = resize(genome, pool, random, cheaper=False)
        else:
            genome = mutate(genome, pool, random)
        while random.random() < EXTRA_MUTATION_SHARE:
            genome = mutate(genome, pool, random)
        return Birth(genome=genome, parents=parents)

    def merit_to_go_on(self) -> float:
        """Founders all stop early, and their children train on."""
        bar = super().merit_to_go_on()
        return math.inf if bar is None else bar

    def _founder(self, candidate_id: int, random: Random) -> Birth:
        misses = self.standings.nearest_misses
        share = SHRUNKEN_SHARE if self.standings.trained else SHRUNKEN_SHARE_WHILE_NONE_FITS
        if not misses or random.random() > share:
            return self.random_birth(candidate_id, random)
        miss = random.choice(misses)
        return Birth(genome=resize(miss.genome, self.plan.pool, random, cheaper=True), parents=(miss,))

    def _select(self, random: Random) -> Candidate:
        if self.standings.front and random.random() < FRONT_PARENT_SHARE:
            return random.choice(self.standings.front)
        contenders = random.choices(self.standings.fittest, k=TOURNAMENT_SIZE)
        return min(contenders, key=lambda member: member.breeding_rank)
