"""evoboard's own strategy: each child is bred from the fittest so far, without waiting for a generation."""

import sys
from dataclasses import replace
from random import Random

from host.records.candidate import Candidate
from host.selection.standings import Standings
from host.strategies.guide import MOST_AIM, Guide
from host.strategies.operators import cross, mutate, shrink
from host.strategies.plan import Plan
from host.strategies.strategy import Birth, Breeder, first_parent

CROSSOVER_SHARE = 0.15
EXTRA_MUTATION_SHARE = 0.35
CONTENDERS = 32  # by merit, among which the model of scores finds the favourites
INHERITED_SHARE = 0.5  # of a parent's training, as a change and a new warm-up undo some
SHRUNKEN_SHARE, SHRUNKEN_SHARE_WHILE_NONE_FITS = 0.2, 0.8  # of the founders
TOURNAMENT_SIZE = 3
FRONT_PARENT_SHARE = 0.1


class Steady(Breeder):
    def __init__(self, plan: Plan, standings: Standings) -> None:
        super().__init__(plan, standings)
        self._guide = Guide(plan, plan.traits) if plan.traits else None
        self._steps: dict[int, int] = {}  # by candidate, with those that it inherited
        self._contenders: list[Candidate] = []
        self._favourites: list[Candidate] | None = None

    def tell(self, candidate: Candidate) -> None:
        donor = first_parent(candidate, self.plan)
        inherited = INHERITED_SHARE * self._steps.get(donor, 0) if donor is not None else 0
        self._steps[candidate.id] = round(inherited + (candidate.steps or 0))
        if self._guide:
            self._guide.learn(candidate, self._steps[candidate.id])
        if candidate.fitness is not None:
            self._contenders.append(candidate)
            self._favourites = None

    def favourites(self) -> list[Candidate]:
        if not (self._guide and self._contenders and self.plan.evolution.choices > 1):
            return super().favourites()
        if self._favourites is None:
            self._contenders = sorted(self._contenders, key=lambda each: each.breeding_rank)[:CONTENDERS]
            self._favourites = self._guide.ranked(self._contenders)[: self.plan.evolution.population]
        return self._favourites

    def breed(self, candidate_id: int, random: Random) -> Birth:
        guide, evolution = self._guide, self.plan.evolution
        if not guide:
            return self._any_birth(candidate_id, random)
        births = [self._any_birth(candidate_id, random) for _ in range(evolution.choices)]
        if evolution.aim:
            births = [replace(birth, genome=guide.aimed(birth.genome, random)) for birth in births]
        most = MOST_AIM if evolution.aim else sys.float_info.max
        fitting = [each for each in births if each.genome not in self.tried and guide.used_share(each.genome) <= most]
        if not fitting:
            return min(births, key=lambda birth: (birth.genome in self.tried, guide.used_share(birth.genome)))
        promises = guide.promise([birth.genome for birth in fitting])
        return fitting[promises.index(max(promises))]

    def _any_birth(self, candidate_id: int, random: Random) -> Birth:
        if self.standings.trained < self.plan.evolution.population:
            return self._founder(candidate_id, random)
        pool = self.plan.pool
        count = 2 if random.random() < CROSSOVER_SHARE else 1
        parents = tuple(self._select(random) for _ in range(count))
        genome = parents[0].genome
        genome = cross(genome, parents[1].genome, pool, random) if count == 2 else mutate(genome, pool, random)
        while random.random() < EXTRA_MUTATION_SHARE:
            genome = mutate(genome, pool, random)
        return Birth(genome=genome, parents=parents)

    def _founder(self, candidate_id: int, random: Random) -> Birth:
        misses = self.standings.nearest_misses
        share = SHRUNKEN_SHARE if self.standings.trained else SHRUNKEN_SHARE_WHILE_NONE_FITS
        if not misses or random.random() > share:
            return self.random_birth(candidate_id, random)
        miss = random.choice(misses)
        return Birth(genome=shrink(miss.genome, self.plan.pool, random), parents=(miss,))

    def _select(self, random: Random) -> Candidate:
        if self.standings.front and random.random() < FRONT_PARENT_SHARE:
            return random.choice(self.standings.front)
        favourites = self.favourites()
        return favourites[min(random.randrange(len(favourites)) for _ in range(TOURNAMENT_SIZE))]
