"""Proposes the next genome."""

from collections.abc import Container
from random import Random

from host.evolution.candidate import Candidate, State
from host.evolution.operators import cross, mutate, shrink
from host.evolution.population import Population
from host.space.genome import Genome
from host.space.pool import GenePool

FOUNDERS = 8  # random genomes that are trained before breeding starts
CROSSOVER_SHARE = 0.15
EXTRA_MUTATION_SHARE = 0.35
ATTEMPTS = 500


def propose(
    candidate_id: int, population: Population, tried: Container[Genome], pool: GenePool, seed: int
) -> Candidate | None:
    """A genome that has not been tried, or None if the space seems exhausted."""
    random = Random(f"{seed}/{candidate_id}")
    for attempt in range(ATTEMPTS):
        parents = _parents(population, random) if attempt < ATTEMPTS // 2 else []
        if not parents:
            genome = pool.random_genome(random)
        elif len(parents) == 2:
            genome = cross(parents[0].genome, parents[1].genome, pool, random)
        else:
            change = shrink if parents[0].state is State.REJECTED else mutate
            genome = change(parents[0].genome, pool, random)
        while parents and random.random() < EXTRA_MUTATION_SHARE:
            genome = mutate(genome, pool, random)
        if genome not in tried:
            generation = max((parent.generation + 1 for parent in parents), default=0)
            return Candidate(candidate_id, genome, tuple(parent.id for parent in parents), generation)
    return None


def _parents(population: Population, random: Random) -> list[Candidate]:
    if population.trained >= FOUNDERS:
        return [population.select(random) for _ in range(2 if random.random() < CROSSOVER_SHARE else 1)]
    if population.nearest_misses and random.random() < 0.6:
        return [random.choice(population.nearest_misses)]
    return []
