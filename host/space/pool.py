"""The gene pool and the rules for chaining genes."""

import inspect
import itertools
from collections.abc import Callable, Collection, Container
from random import Random
from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from codegen.kernels.audio import WINDOW_SIZES
from host.data.dataset import Dataset
from host.records.errors import InputError
from host.records.genome import Gene, Genome
from host.records.section import Section
from host.space.blocks import BLOCKS, NECKS
from host.space.front_ends import BY_KIND, FRONT_ENDS

START, END = "start", "end"
MAX_GENES = 128
ALLOWED_VALUES: dict[str, Container[int]] = {
    "window": WINDOW_SIZES,
    "skip": (0, 1),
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, choices in self.genes.items():
            _check_gene(name, choices)
        for name, successors in self.rules.items():
            for unknown in {name, *successors} - {*self.genes, START, END}:
                raise ValueError(f"the rules mention {unknown!r}, which is not among the genes")
            if START in successors or any((s in FRONT_ENDS) != (name == START) for s in successors):
                raise ValueError(f"the rule for {name!r} is impossible: front ends, and only they, follow start")
        if self.body_genes[1] + self.head_genes[1] + 2 > self.max_genes:
            raise ValueError("max_genes must leave room for a front end, body_genes, the pooling and head_genes")
        for name in self.rules.get(START) or [START]:
            if not self._lengths(name, self.body_genes, self._necks()):
                raise ValueError(f"no chain with body_genes and head_genes leads from {name} through {NECKS} to end")
        return self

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

    def for_data(self, data: Dataset) -> "GenePool":
        """Without the settings that would only blow the recordings up."""
        form, fitting = data.form, [builder.__name__ for builder in BY_KIND[data.form.kind]]
        for name in set(self.rules[START]) - set(fitting):
            raise InputError(f"the front end {name} does not take {form.kind} data; {', '.join(fitting)} do")
        caps = {"sample_rate": max(data.source_rate_hz, 1000), "window": max(form.shape[0], WINDOW_SIZES[0])}
        if form.kind == "image":
            caps = {"size": max(form.shape[:2]), "colour": int(form.shape[2] > 1)}
        genes = {name: dict(choices) for name, choices in self.genes.items()}
        for choices in (genes[name] for name in self.rules[START]):
            for setting in caps.keys() & choices.keys():
                values, cap = choices[setting], caps[setting]
                fitting_values = (
                    [min(v, cap) for v in values] if form.kind == "image" else [v for v in values if v <= cap]
                )
                choices[setting] = sorted(set(fitting_values)) or [min(values)]
        return self.model_copy(update={"genes": genes})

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


def _check_gene(name: str, choices: dict[str, list[int]]) -> None:
    builder = FRONT_ENDS.get(name) or BLOCKS.get(name)
    if builder is None:
        raise ValueError(f"there is no gene {name!r}; there are {', '.join([*FRONT_ENDS, *BLOCKS])}")
    settings = list(inspect.signature(builder).parameters)[1:]
    if set(choices) != set(settings):
        raise ValueError(f"the gene {name!r} takes the settings {settings}, not {list(choices)}")
    for setting, values in choices.items():
        allowed = ALLOWED_VALUES.get(setting, OTHER_VALUES)
        if not values or any(value not in allowed for value in values):
            raise ValueError(f"{name}.{setting} needs one or more values out of {allowed}")
