"""Proposes the next genome."""

from collections.abc import Callable, Container
from random import Random

from host.records.candidate import Candidate
from host.records.genome import Genome
from host.search.plan import Plan
from host.strategies import paper_operators
from host.strategies.operators import cross, mutate, resize
from host.strategies.population import Population

CROSSOVER_SHARE = 0.15
EXTRA_MUTATION_SHARE = 0.35
GROWTH_SHARE = 0.6  # of the children of a parent that leaves much of the budget unused
ROOM_TO_GROW = 0.75
SHRUNKEN_FOUNDER_SHARE = 0.5
ATTEMPTS = 500

Birth = tuple[Genome, list[Candidate]]  # with its parents


def propose(candidate_id: int, population: Population, tried: Container[Genome], plan: Plan) -> Candidate | None:
    """A genome that has not been tried, or None if the space seems exhausted."""
    random, scheme = Random(f"{plan.seed}/{candidate_id}"), plan.evolution.scheme
    generation = candidate_id // plan.evolution.population
    for attempt in range(ATTEMPTS):
        genome, parents = SCHEMES[scheme if attempt < ATTEMPTS // 2 else "random"](population, plan, generation, random)
        if genome not in tried:
            if scheme != "generational":
                generation = max((parent.generation + 1 for parent in parents), default=0)
            return Candidate(candidate_id, genome, tuple(parent.id for parent in parents), generation)
    return None


def _random(population: Population, plan: Plan, generation: int, random: Random) -> Birth:
    return plan.pool.random_genome(random), []


def _steady(population: Population, plan: Plan, generation: int, random: Random) -> Birth:
    pool = plan.pool
    if population.trained < plan.evolution.population:
        if not population.nearest_misses or random.random() > SHRUNKEN_FOUNDER_SHARE + 0.3 * (not population.trained):
            return _random(population, plan, generation, random)
        miss = random.choice(population.nearest_misses)
        return resize(miss.genome, pool, random, cheaper=True), [miss]
    parents = [population.select(random) for _ in range(2 if random.random() < CROSSOVER_SHARE else 1)]
    genome, cost = parents[0].genome, parents[0].cost
    if len(parents) == 2:
        genome = cross(genome, parents[1].genome, pool, random)
    elif cost and 0 < plan.limits.used_share(cost) < ROOM_TO_GROW and random.random() < GROWTH_SHARE:
        genome = resize(genome, pool, random, cheaper=False)
    else:
        genome = mutate(genome, pool, random)
    while random.random() < EXTRA_MUTATION_SHARE:
        genome = mutate(genome, pool, random)
    return genome, parents


def _generational(population: Population, plan: Plan, generation: int, random: Random) -> Birth:
    """Two different parents by rank from the last generation, which their children replace."""
    fittest = sorted(population.by_generation.get(generation - 1, []), key=lambda c: c.rank)[: plan.evolution.parents]
    if len(fittest) < 2:
        return _random(population, plan, generation, random)
    weights = list(range(len(fittest), 0, -1))
    (first,) = random.choices(range(len(fittest)), weights)
    weights[first] = 0
    parents = [fittest[first], *random.choices(fittest, weights)]
    child = paper_operators.cross(parents[0].genome, parents[1].genome, plan.pool, random)
    return paper_operators.mutate(child, plan.pool, plan.evolution.mutation_percent, random), parents


SCHEMES: dict[str, Callable[[Population, Plan, int, Random], Birth]] = {
    "steady": _steady,
    "generational": _generational,
    "random": _random,
}
