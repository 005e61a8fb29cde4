"""What the tasks share that give one answer for each example."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from codegen.graph import Graph
from host.data.catalogue import Catalogue
from host.data.dataset import PARTS, Dataset, fold_prefix
from host.data.decoding import Example, decode_examples, empty_dataset
from host.data.options import DataOptions
from host.data.splitting import Split, folds_of, split_catalogue
from host.records.job import Lengths, Recipe
from host.records.score import Score
from host.tasks.answers import Answers, answers_of, pooled
from host.tasks.examples import example_lengths
from host.tasks.task import Task

MAX_FOLDED_EXAMPLES = 500


class ExampleTask(Task):
    @abstractmethod
    def is_small(self, dataset: Dataset) -> bool:
        """Whether a test part would say next to nothing."""

    @abstractmethod
    def score(self, answers: Answers, dataset: Dataset) -> Score:
        """With all the figures of a test."""

    def capped(self, found: Catalogue, split: Split) -> Split:
        return split

    def made_up(self, found: Catalogue, split: Split, part: str) -> Iterable[Example]:
        """Examples beside those of the recordings."""
        return ()

    def decode(self, found: Catalogue, options: DataOptions, folder: Path, parts: Sequence[str]) -> Dataset:
        def decoded(split: Split, prefix: str = "") -> Dataset:
            empty = replace(empty_dataset(found, self.name, folder), prefix=prefix)
            capped = self.capped(found, split)
            return decode_examples(empty, found, capped, parts, lambda part: self.made_up(found, capped, part))

        split = split_catalogue(found)
        dataset = decoded(split)
        may_fold = tuple(parts) == PARTS and not (found.given_parts or found.is_for_scoring)
        if not (may_fold and 0 < sum(dataset.counts.values()) <= MAX_FOLDED_EXAMPLES and self.is_small(dataset)):
            return dataset
        folds = folds_of(split)
        fold_counts = tuple(decoded(fold, fold_prefix(index)).counts for index, fold in enumerate(folds))
        return replace(decoded(folds[0]), fold_counts=fold_counts)

    def lengths(self, dataset: Dataset, recipe: Recipe) -> Lengths:
        return example_lengths(dataset, recipe)

    def evaluate(self, graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Score:
        return self.score(answers_of(graph, dataset, parts), dataset)

    def evaluate_folds(self, graphs: Sequence[Graph], dataset: Dataset) -> Score:
        answers = [answers_of(graph, dataset.fold(index), ["validation"]) for index, graph in enumerate(graphs)]
        return self.score(pooled(answers), dataset)
