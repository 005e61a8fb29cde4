"""What a search has learnt about networks that it has not tried."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from random import Random

from host.records.candidate import Candidate
from host.records.genome import Genome
from host.space.traits import Traits
from host.strategies.cost_model import CostModel
from host.strategies.operators import nudge
from host.strategies.plan import Plan
from host.strategies.score_model import ScoreModel

LEAST_AIM, MOST_AIM = 0.88, 0.985  # of the nearest limit
MAX_NUDGES = 24
OPTIMISM = 0.7
CACHED_TRAITS = 20_000


class Guide:
    def __init__(self, plan: Plan, traits: Callable[[Genome], Traits | None]) -> None:
        self._plan = plan
        self._traits = lru_cache(CACHED_TRAITS)(traits)
        self._costs = CostModel()
        self._scores = ScoreModel()

    def learn(self, candidate: Candidate, steps: int) -> None:
        """`steps` are its own and those that it inherited."""
        traits = self._traits(candidate.genome)
        if traits and candidate.cost:
            self._costs.learn(traits, candidate.cost)
            if candidate.merit is not None and candidate.fitness is not None:
                self._scores.learn(traits.shape, steps, self._plan.fitness.quality_for(candidate.merit, candidate.cost))

    def used_share(self, genome: Genome) -> float:
        traits = self._traits(genome)
        return self._plan.limits.used_share(self._costs.predict(traits)) if traits else float("inf")

    def aimed(self, genome: Genome, random: Random) -> Genome:
        """Grown or shrunk, notch by notch, until it should come just under the limits."""
        share = self.used_share(genome)
        for _ in range(MAX_NUDGES if share else 0):
            if LEAST_AIM <= share <= MOST_AIM:
                break
            is_over = share > MOST_AIM
            other = nudge(genome, self._plan.pool, random, cheaper=is_over)
            other_share = self.used_share(other)
            if other_share < share if is_over else share < other_share <= MOST_AIM:
                genome, share = other, other_share
        return genome

    def promise(self, genomes: Sequence[Genome]) -> list[float]:
        """The fitness that each may well reach."""
        return self._fitnesses(genomes, OPTIMISM)

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """By the fitness that each would have with equal training and without luck."""
        fitnesses = self._fitnesses([candidate.genome for candidate in candidates], 0)
        return [candidates[place] for place in sorted(range(len(candidates)), key=lambda place: -fitnesses[place])]

    def _fitnesses(self, genomes: Sequence[Genome], optimism: float) -> list[float]:
        traits = [each for each in map(self._traits, genomes) if each]
        assert len(traits) == len(genomes)
        qualities = self._scores.predict([each.shape for each in traits], optimism).tolist()
        pairs = zip(traits, qualities, strict=True)
        return [self._plan.fitness.of(quality, self._costs.predict(each)) for each, quality in pairs]
