"""The gene pool and the rules for chaining genes."""

import inspect
import itertools
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from random import Random

from pydantic import Field, NonNegativeInt

from codegen.kernels.audio import WINDOW_SIZES
from host.records.genome import Gene, Genome
from host.records.section import Section
from host.space.blocks import BLOCKS, NECKS
from host.space.front_end import FrontEndBuilder

START, END = "start", "end"
MAX_GENES = 128
ALLOWED_VALUES: dict[str, Container[int]] = {
    "window": WINDOW_SIZES,
    "skip": (0, 1),
    "overlap": (0, 1),
    "repeats": range(17),
    "colour": (0, 1),
    "roots": range(4),
    "percent": range(100),
    "sample_rate": range(1000, 48_001),
}
OTHER_VALUES = range(1, 4097)


class GenePool(Section):
    """A genome is a front end, a body, one of the NECKS, and a head."""

    body_genes: tuple[NonNegativeInt, NonNegativeInt]  # the least and most of a random genome
    head_genes: tuple[NonNegativeInt, NonNegativeInt]
    max_genes: int = Field(le=MAX_GENES)
    rules: dict[str, list[str]]
    genes: dict[str, dict[str, list[NonNegativeInt]]]

    def check(self, front_ends: Mapping[str, FrontEndBuilder]) -> None:
        """Raises a ValueError that names the mistake."""
        self.check_genes({**front_ends, **BLOCKS})
        for name, successors in self.rules.items():
            if unknown := {name, *successors} - {*self.genes, START, END}:
                raise ValueError(f"the rules mention {min(unknown)!r}, which is not among the genes")
            if START in successors or any((later in front_ends) != (name == START) for later in successors):
                raise ValueError(f"the rule for {name!r} is impossible: front ends, and only they, follow start")
        if self.body_genes[1] + self.head_genes[1] + 2 > self.max_genes:
            raise ValueError("max_genes must leave room for a front end, body_genes, the pooling and head_genes")
        for name in self.rules.get(START) or [START]:
            if not self._lengths(name, self.body_genes, self._necks()):
                raise ValueError(f"no chain with body_genes and head_genes leads from {name} through {NECKS} to end")

    def check_genes(self, builders: Mapping[str, Callable[..., object]]) -> None:
        for name, choices in self.genes.items():
            _check_gene(name, choices, builders)

    def allows(self, genome: Genome) -> bool:
        names = [START, *(gene.name for gene in genome), END]
        in_order = all(later in self.rules.get(earlier, ()) for earlier, later in itertools.pairwise(names))
        return in_order and len(genome) <= self.max_genes and sum(name in NECKS for name in names) == 1

    def random_gene(self, name: str, random: Random) -> Gene:
        return Gene.of(name, **{setting: random.choice(values) for setting, values in self.genes[name].items()})

    def random_genome(self, random: Random) -> Genome:
        names = self.chain(lambda _, lengths: random.choice(lengths), lambda _, names: random.choice(names))
        return tuple(self.random_gene(name, random) for name in names)

    def chain(
        self, choose_length: Callable[[str, list[int]], int], choose_name: Callable[[str, list[str]], str]
    ) -> list[str]:
        """The names of a valid genome. Each chooser is told the place that it chooses for."""
        names = [choose_name(START, self.rules[START])]
        for part, span, targets in (("body", self.body_genes, self._necks()), ("head", self.head_genes, {END})):
            levels = self._levels(span[1], targets)
            length = choose_length(f"{part} after {names[-1]}", self._lengths(names[-1], span, targets))
            for remaining in reversed(range(length + 1)):
                possible = [name for name in self.rules[names[-1]] if name in levels[remaining]]
                names.append(choose_name(f"gene {len(names)}", possible))
        return names[:-1]

    def narrowed(self, useful_values: Callable[[str, list[int]], list[int]]) -> GenePool:
        """With only the useful values of each setting of its front ends."""
        genes = dict(self.genes)
        for name in self.rules[START]:
            genes[name] = {setting: useful_values(setting, values) for setting, values in genes[name].items()}
        return self.model_copy(update={"genes": genes})

    def including(self, genomes: Iterable[Genome]) -> GenePool:
        """With whatever genes, values and successions these need."""
        rules = {name: list(later) for name, later in self.rules.items()}
        genes = {name: {key: list(values) for key, values in each.items()} for name, each in self.genes.items()}
        max_genes = self.max_genes
        for genome in genomes:
            max_genes = max(max_genes, len(genome))
            for earlier, later in itertools.pairwise([START, *(gene.name for gene in genome), END]):
                if later not in rules.setdefault(earlier, []):
                    rules[earlier].append(later)
            for gene in genome:
                choices = genes.setdefault(gene.name, {})
                for setting, value in gene.settings:
                    if value not in choices.setdefault(setting, []):
                        choices[setting].append(value)
        return self.model_copy(update={"rules": rules, "genes": genes, "max_genes": max_genes})

    def _necks(self) -> set[str]:
        return {name for name in NECKS if self._lengths(name, self.head_genes, {END})}

    def _levels(self, most: int, targets: Collection[str]) -> list[set[str]]:
        """Entry n holds the names that are n steps before a target."""
        levels = [set(targets)]
        for _ in range(most):
            levels.append({name for name, later in self.rules.items() if levels[-1] & set(later)} - set(NECKS))
        return levels

    def _lengths(self, after: str, span: tuple[int, int], targets: Collection[str]) -> list[int]:
        """How many genes can stand between `after` and a target."""
        levels = self._levels(span[1], targets)
        return [n for n, names in enumerate(levels) if n >= span[0] and names & set(self.rules.get(after, ()))]


def _check_gene(name: str, choices: dict[str, list[int]], builders: Mapping[str, Callable[..., object]]) -> None:
    builder = builders.get(name)
    if builder is None:
        raise ValueError(f"there is no gene {name!r}; there are {', '.join(builders)}")
    parameters = list(inspect.signature(builder).parameters.values())[1:]
    settings = [parameter.name for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]
    if set(choices) != set(settings):
        raise ValueError(f"the gene {name!r} takes the settings {settings}, not {list(choices)}")
    for setting, values in choices.items():
        allowed = ALLOWED_VALUES.get(setting, OTHER_VALUES)
        if not values or any(value not in allowed for value in values):
            raise ValueError(f"{name}.{setting} needs one or more values out of {allowed}")
