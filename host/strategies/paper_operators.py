"""Groh and Kist's crossover and mutation."""

from random import Random

from host.records.genome import Genome
from host.space.blocks import NECKS
from host.space.pool import GenePool

CUT_ATTEMPTS = 100


def _neck(genome: Genome) -> int:
    return next(position for position, gene in enumerate(genome) if gene.name in NECKS)


def cross(first: Genome, second: Genome, pool: GenePool, random: Random) -> Genome:
    """The front of one, the remaining features of the other, and the pooling and head of either."""
    donor = random.choice((first, second))
    for _ in range(CUT_ATTEMPTS):
        cut, other = (random.randint(min(2, _neck(genome)), _neck(genome)) for genome in (first, second))
        if pool.allows(child := first[:cut] + second[other : _neck(second)] + donor[_neck(donor) :]):
            return child
    return first


def mutate(genome: Genome, pool: GenePool, percent: int, random: Random) -> Genome:
    """An edit that the rules forbid is skipped."""
    # Their first gene is never deleted or redrawn. It is the STFT, or without one the first convolution.
    first = 1 if genome[0].name == "waveform" else 0
    for position in reversed(range(first, len(genome))):
        if random.randrange(100) >= percent:
            continue
        gene, successor = genome[position], random.choice(pool.rules[genome[position].name])
        edits = (
            () if position > first else (gene,),
            (gene, pool.random_gene(successor, random)) if successor in pool.genes else (gene,),
            (pool.random_gene(gene.name, random) if position > first else gene,),
        )
        if pool.allows(child := genome[:position] + random.choice(edits) + genome[position + 1 :]):
            genome = child
    return genome
