"""How a search is to run."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import Field, NonNegativeInt, PositiveInt

from host.records.genome import Genome
from host.records.job import Inheritance, Lengths, Recipe
from host.records.objective import Fitness, Limits
from host.records.section import Section
from host.space.pool import GenePool
from host.space.traits import Traits

MIN_FINALISTS, MAX_FINALISTS = 2, 8


class Evolution(Section):
    scheme: str = "steady"  # the strategy
    population: int = Field(default=8, ge=2)  # the fittest that are bred from, or the size of a generation
    parents: int = Field(default=50, ge=2)  # generational
    mutation_percent: int = Field(default=21, ge=0, le=100)  # generational: of the genes
    generations: PositiveInt | None = None  # generational
    aim: bool = True  # steady: children are sized by a model of their cost
    choices: int = Field(default=32, ge=1, le=1000)  # steady: among so many, a model of their score picks each child
    finalists: NonNegativeInt | None = None
    finalist_share: float = Field(default=0.4, ge=0, le=0.9)  # of the time; each task has its own default


@dataclass(frozen=True, kw_only=True)
class Plan:
    pool: GenePool
    lengths: Lengths
    limits: Limits = field(default_factory=Limits)
    fitness: Fitness = field(default_factory=Fitness)
    evolution: Evolution = field(default_factory=Evolution)
    recipe: Recipe = field(default_factory=Recipe)
    seed: int = 0
    budget_s: float | None = None
    max_candidates: int | None = None
    founders: tuple[Inheritance, ...] = ()  # from an earlier result; they are tried first
    traits: Callable[[Genome], Traits | None] | None = None  # None for a genome that makes no network

    @property
    def is_repeatable(self) -> bool:
        return self.budget_s is None

    def finalists(self, workers: int) -> int:
        if self.evolution.finalists is not None:
            return self.evolution.finalists
        return MIN_FINALISTS if self.is_repeatable else min(workers, MAX_FINALISTS)
