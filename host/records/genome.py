"""A genome is a chain of genes, from the front end to the head."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Gene:
    name: str
    settings: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, name: str, **settings: int) -> Gene:
        return cls(name, tuple(sorted(settings.items())))

    def __str__(self) -> str:
        return self.name + (f"({', '.join(f'{k}={v}' for k, v in self.settings)})" if self.settings else "")


Genome = tuple[Gene, ...]


def genome_to_json(genome: Genome) -> str:
    return json.dumps([{"gene": gene.name, **dict(gene.settings)} for gene in genome])


def genome_from_json(text: str) -> Genome:
    return tuple(Gene.of(settings.pop("gene"), **settings) for settings in json.loads(text))
