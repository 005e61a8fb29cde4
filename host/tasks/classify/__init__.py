"""Naming the class of each example."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from codegen.graph import Graph, require
from host.data.catalogue import Catalogue, Targets
from host.data.dataset import PARTS, Dataset
from host.data.decoding import Example, decode_examples, empty_dataset
from host.data.loading import Source
from host.data.options import DataOptions
from host.data.reading import Reader
from host.data.splitting import Split, split_catalogue
from host.kinds import KINDS
from host.kinds.kind import MISFIT
from host.records.display import Card, Chart, Listing
from host.records.errors import InputError
from host.records.genome import Genome
from host.records.job import Lengths, Recipe, TrainingJob
from host.records.score import Figures, Score
from host.space.blocks import build_body, linear
from host.space.network import Network
from host.space.quantisation import Parameters
from host.tasks.classify.classes import SILENCE, keyword_average, match_classes, without_surplus_unknowns
from host.tasks.classify.confusion import class_figures, confusion_chart
from host.tasks.classify.lesson import ClassifierLesson, accuracy_score, classifier_graph
from host.tasks.examples import ExampleModel, example_lengths, input_form, outputs_and_targets
from host.tasks.intervals import interval_words
from host.tasks.task import Answer, Census, Lesson, Predictor, Task

MIN_EXAMPLES = (6, 1, 1)  # of each class in each part
MAX_UNNAMED_CLASSES = 20
MAX_SHOWN_RECALLS = 40


def _capped_split(found: Catalogue) -> Split:
    split = split_catalogue(found)
    return split if found.is_for_scoring else without_surplus_unknowns(split, found.labels)


def _made_up_silences(found: Catalogue, split: Split, part: str) -> int:
    lacks_silence = SILENCE in found.labels and all(entry.target != SILENCE for entry in found.entries)
    return keyword_average(split.entries[part], found.labels) if lacks_silence and found.noise else 0


class Classify(Task):
    name = "classify"
    headline = "accuracy"
    headline_title = "accuracy"
    quality_words = "validation accuracy"
    test_figures = ("accuracy", "confidence_interval", "confusion_matrix")

    def claims(self, source: Source, options: DataOptions) -> bool:
        if source.holds_numbers and not options.classes and len(source.words) > MAX_UNNAMED_CLASSES:
            raise InputError(
                f"y holds {len(source.words):,} different whole numbers, which may be classes or amounts. "
                "Say which with --task classify or --task regress"
            )
        return True

    def targets(self, source: Source, options: DataOptions) -> Targets:
        source.require_words()
        if source.holds_numbers and any("." in word for word in source.words):
            raise InputError("y holds fractions, and a classifier needs one class for each example")
        labels = list(options.classes or source.words)
        by_word = match_classes(labels, source.words, has_noise=source.has_noise, allow_absent=bool(options.model_form))
        return Targets(labels=labels, by_word=by_word)

    def decode(self, found: Catalogue, options: DataOptions, folder: Path, parts: Sequence[str]) -> Dataset:
        split = _capped_split(found)

        def silences(part: str) -> Iterator[Example]:
            if count := _made_up_silences(found, split, part):
                for clip in KINDS[found.reader.form.kind].backgrounds(found, part, count):
                    yield SILENCE, clip

        return decode_examples(empty_dataset(found, self.name, folder), found, split, parts, silences)

    def census(self, dataset: Dataset) -> Census:
        counts = {part: np.bincount(dataset.targets(part), minlength=len(dataset.labels)) for part in dataset.counts}
        return {part: dict(zip(dataset.labels, row.tolist(), strict=True)) for part, row in counts.items()}

    def undecoded_census(self, found: Catalogue) -> Census:
        split, census = _capped_split(found), {}
        for part, entries in split.entries.items():
            counts = Counter(entry.target for entry in entries)
            counts[SILENCE] += _made_up_silences(found, split, part)
            census[part] = {label: counts[label] for label in found.labels}
        return census

    def require_enough(self, dataset: Dataset) -> None:
        self.require_counts(self.census(dataset))

    def require_counts(self, census: Census) -> None:
        labels = list(census["train"])
        if len(labels) < 2:
            raise InputError(f"a search needs at least two classes, but there is only {labels[0]!r}")
        counts = np.array([[census[part][label] for part in PARTS] for label in labels])
        short = [
            f"{label!r} has {' + '.join(map(str, row))}"
            for label, row in zip(labels, counts, strict=True)
            if any(row < MIN_EXAMPLES)
        ]
        if short:
            raise InputError(
                f"too few examples for training + validation + test: {'; '.join(short)}. Each class needs at least "
                f"{' + '.join(map(str, MIN_EXAMPLES))}, and all of one speaker, subject or recording stays in one "
                "part. Add recordings, or choose other classes with --classes"
            )

    def lengths(self, dataset: Dataset, recipe: Recipe) -> Lengths:
        return example_lengths(dataset, recipe)

    def network(self, genome: Genome, dataset: Dataset) -> Network:
        network = build_body(self.front_end(genome, dataset), genome)
        linear(network, len(dataset.labels))
        return network

    def graph(self, network: Network, parameters: Parameters, dataset: Dataset) -> Graph:
        return classifier_graph(network, parameters, dataset)

    def lesson(self, job: TrainingJob, network: Network, dataset: Dataset, random: np.random.Generator) -> Lesson:
        return ClassifierLesson(job, network, dataset, random, augments=job.recipe.augment)

    def options_for(self, graph: Graph) -> DataOptions:
        size = graph.outputs[0].size
        require(len(graph.inputs) == len(graph.outputs) == 1 and size > 1, "it is not a classifier")
        labels = graph.metadata.labels
        require(len(labels or ()) == size, MISFIT)
        return DataOptions(classes=labels, model_form=input_form(graph))

    def evaluate(self, graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Score:
        outputs, targets = outputs_and_targets(graph, dataset, parts)
        matrix = np.zeros((len(dataset.labels), len(dataset.labels)), int)
        np.add.at(matrix, (targets, outputs.argmax(axis=1)), 1)
        score = accuracy_score(int(matrix.trace()) / len(targets), len(targets))
        details = {"examples": len(targets), "labels": dataset.labels, "confusion_matrix": matrix.tolist()}
        return replace(score, figures=score.figures | details | class_figures(details))

    def model_figures(self, validation: Figures, test: Figures | None) -> Figures:
        return {f"test_{name}": value for name, value in class_figures(test).items()} if test else {}

    def notes(self, figures: Figures, found: Catalogue, dataset: Dataset) -> list[str]:
        notes = super().notes(figures, found, dataset)
        rows = zip(figures["labels"], figures["confusion_matrix"], strict=True)
        if absent := [label for label, counts in rows if not any(counts)]:
            notes.append(f"no examples of: {', '.join(absent)}")
        if found.unused_words:
            notes.append(f"not among the model's classes, and so not scored: {', '.join(found.unused_words)}")
        return notes

    def predictor(self, graph: Graph) -> Predictor:
        model, labels, codes = ExampleModel(graph), graph.metadata.labels or [], graph.outputs[0]

        def answer(reader: Reader, name: str) -> Answer:
            scores = (model.mean_output(reader, name) - codes.zero_point) * codes.scale
            label = labels[scores.argmax()]
            figures = {"label": label, "scores": dict(zip(labels, scores.tolist(), strict=True))}
            return Answer(figures=figures, words=f"{label} ({scores.max():.2f})")

        return answer

    def verdict(self, figures: Figures) -> str:
        interval, by_class = interval_words(figures["confidence_interval"]), class_figures(figures)
        return (
            f"accuracy {figures['accuracy']:.3f} ({interval}) on {figures['examples']:,} examples; balanced accuracy "
            f"{by_class['balanced_accuracy']:.3f}; largest class's share {by_class['largest_class_share']:.3f}"
        )

    def cards(self, part: str, figures: Figures) -> list[Card]:
        note = interval_words(figures["confidence_interval"])
        cards = [Card(title=f"{part} accuracy", value=f"{figures['accuracy']:.3f}", note=note)]
        if "confusion_matrix" in figures:
            by_class = class_figures(figures)
            note = f"the largest class has a share of {by_class['largest_class_share']:.3f}"
            cards.append(
                Card(title=f"{part} balanced accuracy", value=f"{by_class['balanced_accuracy']:.3f}", note=note)
            )
        return cards

    def remarks(self, figures: Figures) -> list[str]:
        recalls = {label: share for label, share in class_figures(figures)["recall"].items() if share is not None}
        worst = sorted(recalls, key=recalls.__getitem__)[:MAX_SHOWN_RECALLS]
        more = ", and higher for the other classes" if len(worst) < len(recalls) else ""
        remarks = [f"Recall: {', '.join(f'{label} {recalls[label]:.3f}' for label in worst)}{more}."]
        if missed := [label for label in recalls if recalls[label] == 0]:
            remarks.append(f"The model finds no example of {', '.join(missed)}, whatever its accuracy says.")
        return remarks + super().remarks(figures)

    def listings(self, figures: Figures) -> list[Listing]:
        rows = [[label, *counts] for label, counts in zip(figures["labels"], figures["confusion_matrix"], strict=True)]
        return [Listing(title="Rows: true class", headings=["", *figures["labels"]], rows=rows)]

    def charts(self, figures: Figures) -> dict[str, Chart]:
        return {"confusion": confusion_chart(figures["labels"], figures["confusion_matrix"])}
