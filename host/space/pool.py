"""The gene pool and the rules for chaining genes, read from a TOML file."""

import inspect
import itertools
from pathlib import Path
from random import Random
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from codegen.kernels.audio import WINDOW_SIZES
from host.space.blocks import BLOCKS, FRONT_ENDS
from host.space.genome import Gene, Genome

DEFAULT_POOL = Path(__file__).with_name("audio.toml")
START, END = "start", "end"
MAX_GENES = 64
MAX_SETTING = 48_000


class GenePool(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    min_genes: int = Field(ge=1)
    max_genes: int = Field(le=MAX_GENES)
    max_grown_genes: int = Field(le=MAX_GENES)
    rules: dict[str, list[str]]
    genes: dict[str, dict[str, list[NonNegativeInt]]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, choices in self.genes.items():
            _check_gene(name, choices)
        for name, successors in self.rules.items():
            for unknown in {name, *successors} - {*self.genes, START, END}:
                raise ValueError(f"the rules mention {unknown!r}, which is not among the genes")
            if START in successors or any((s in FRONT_ENDS) != (name == START) for s in successors):
                raise ValueError(f"the rule for {name!r} is impossible: front ends, and only they, follow start")
        if not self._possible_lengths() or self.max_grown_genes < self.max_genes:
            raise ValueError("no chain from start to end has min_genes to max_genes genes, up to max_grown_genes")
        return self

    def allows(self, genome: Genome) -> bool:
        names = [START, *(gene.name for gene in genome), END]
        in_order = all(later in self.rules.get(earlier, ()) for earlier, later in itertools.pairwise(names))
        return in_order and len(genome) <= self.max_grown_genes

    def random_gene(self, name: str, random: Random) -> Gene:
        return Gene.of(name, **{setting: random.choice(values) for setting, values in self.genes[name].items()})

    def random_genome(self, random: Random) -> Genome:
        finishers, name, genes = self._finishers(), START, []
        for remaining in reversed(range(random.choice(self._possible_lengths()))):
            name = random.choice([successor for successor in self.rules[name] if successor in finishers[remaining]])
            genes.append(self.random_gene(name, random))
        return tuple(genes)

    def up_to_rate(self, rate_hz: int) -> "GenePool":
        """Without the sample rates that would only upsample the recordings."""
        genes = {name: dict(choices) for name, choices in self.genes.items()}
        for choices in genes.values():
            if rates := choices.get("sample_rate"):
                choices["sample_rate"] = [rate for rate in rates if rate <= rate_hz] or [min(rates)]
        return self.model_copy(update={"genes": genes})

    def _finishers(self) -> list[set[str]]:
        """Entry n holds the names after which exactly n more genes can lead to the end."""
        levels = [{END}]
        for _ in range(self.max_genes + 1):
            levels.append({name for name, successors in self.rules.items() if levels[-1] & set(successors)})
        return levels[1:]

    def _possible_lengths(self) -> list[int]:
        return [n for n, names in enumerate(self._finishers()) if START in names and n >= self.min_genes]


def _check_gene(name: str, choices: dict[str, list[int]]) -> None:
    builder = FRONT_ENDS.get(name) or BLOCKS.get(name)
    if builder is None:
        raise ValueError(f"there is no gene {name!r}; there are {', '.join([*FRONT_ENDS, *BLOCKS])}")
    parameters = inspect.signature(builder).parameters.values()
    settings = [p.name for p in parameters if p.name != "net" and p.kind is not p.KEYWORD_ONLY]
    if set(choices) != set(settings):
        raise ValueError(f"the gene {name!r} takes the settings {settings}, not {list(choices)}")
    for setting, values in choices.items():
        allowed = {"window": WINDOW_SIZES, "skip": (0, 1)}.get(setting, range(1, MAX_SETTING + 1))
        if not values or any(value not in allowed for value in values):
            raise ValueError(f"{name}.{setting} needs one or more values out of {allowed}")
