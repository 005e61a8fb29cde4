"""Mutation and crossover. They return only genomes that the pool's rules allow."""

from collections.abc import Callable
from random import Random

from host.records.genome import Gene, Genome
from host.space.blocks import CHEAPER_WHEN_LARGER
from host.space.pool import START, GenePool

ATTEMPTS = 50
MAX_SHRINKING_NUDGES = 4  # for each gene
GENE_NUDGE_SHARE = 0.12
WIDTHS, WIDTH_NUDGES = ("channels", "units"), 4  # these move most often, as they leave a design what it is
JUMP_SHARE = 0.25  # of changed settings go to any value, not to a neighbouring one


def _change_setting(genome: Genome, position: int, pool: GenePool, random: Random) -> Genome:
    gene = genome[position]
    settings, choices = dict(gene.settings), pool.genes[gene.name]
    if variable := [name for name, values in choices.items() if len(set(values)) > 1]:
        name = random.choice(variable)
        values = sorted(set(choices[name]))
        index = values.index(settings[name])
        near = values if random.random() < JUMP_SHARE else values[max(0, index - 1) : index + 2]
        settings[name] = random.choice([value for value in near if value != settings[name]])
    return (*genome[:position], Gene.of(gene.name, **settings), *genome[position + 1 :])


def _successor(genome: Genome, position: int, like: Gene, pool: GenePool, random: Random) -> Genome:
    """A gene that may stand at `position`, sharing what settings it can with `like`."""
    name = random.choice(pool.rules[genome[position - 1].name if position else START])
    if name not in pool.genes:
        return ()
    settings = dict(pool.random_gene(name, random).settings)
    settings |= {key: value for key, value in like.settings if value in pool.genes[name].get(key, ())}
    return (Gene.of(name, **settings),)


def _insert(genome: Genome, position: int, pool: GenePool, random: Random) -> Genome:
    # With the same channels and no stride, the layers behind it keep their shapes and inherited weights.
    like = Gene.of("", **{k: v for k, v in genome[position].settings if k == "channels"}, stride=1)
    return genome[: position + 1] + _successor(genome, position + 1, like, pool, random) + genome[position + 1 :]


def _replace(genome: Genome, position: int, pool: GenePool, random: Random) -> Genome:
    return genome[:position] + _successor(genome, position, genome[position], pool, random) + genome[position + 1 :]


def _delete(genome: Genome, position: int, pool: GenePool, random: Random) -> Genome:
    return genome[:position] + genome[position + 1 :]


MUTATIONS: dict[Callable[[Genome, int, GenePool, Random], Genome], int] = {
    _change_setting: 6,
    _insert: 2,
    _replace: 2,
    _delete: 1,
}


def mutate(genome: Genome, pool: GenePool, random: Random) -> Genome:
    for _ in range(ATTEMPTS):
        (mutation,) = random.choices(list(MUTATIONS), list(MUTATIONS.values()))
        child = mutation(genome, random.randrange(len(genome)), pool, random)
        if child != genome and pool.allows(child):
            return child
    return genome


def shrink(genome: Genome, pool: GenePool, random: Random) -> Genome:
    for _ in range(random.randint(1, MAX_SHRINKING_NUDGES * len(genome))):
        genome = nudge(genome, pool, random, cheaper=True)
    return genome


def nudge(genome: Genome, pool: GenePool, random: Random, *, cheaper: bool) -> Genome:
    """Moves one setting by one notch towards its cheap or its dear end, or drops or adds a gene."""
    position = random.randrange(len(genome))
    if random.random() < GENE_NUDGE_SHARE:
        other = (_delete if cheaper else _insert)(genome, position, pool, random)
        return other if pool.allows(other) else genome
    moves = []
    for position, gene in enumerate(genome):
        for setting, value in gene.settings:
            if values := _further(pool.genes[gene.name][setting], setting, value, cheaper=cheaper):
                moves += [(position, setting, values[0])] * (WIDTH_NUDGES if setting in WIDTHS else 1)
    if not moves:
        return genome
    position, setting, value = random.choice(moves)
    moved = Gene.of(genome[position].name, **dict(genome[position].settings) | {setting: value})
    return (*genome[:position], moved, *genome[position + 1 :])


def _further(values: list[int], setting: str, value: int, *, cheaper: bool) -> list[int]:
    """The nearest first."""
    sign = 1 if (setting in CHEAPER_WHEN_LARGER) == cheaper else -1
    return sorted((other for other in values if sign * other > sign * value), key=lambda other: sign * other)


def cross(first: Genome, second: Genome, pool: GenePool, random: Random) -> Genome:
    """The front of one parent and the back of the other."""
    children = [first[:cut] + second[other:] for cut in range(1, len(first)) for other in range(1, len(second))]
    return random.choice([child for child in children if pool.allows(child)] or [first])
