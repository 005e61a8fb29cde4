"""Naming the class of each example."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from codegen.graph import Graph, require
from host.data.catalogue import NOISE_FOLDER, Catalogue, Targets
from host.data.dataset import PARTS, Dataset
from host.data.decoding import Example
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
from host.tasks.answers import SHOWN_FILES, Answers, ExampleModel, answers_of, input_form
from host.tasks.classify.classes import SILENCE, keyword_average, match_classes, without_surplus_unknowns
from host.tasks.classify.confusion import class_figures, confusion_chart
from host.tasks.classify.lesson import ClassifierLesson, balanced_turns, classifier_graph
from host.tasks.classify.scoring import classifier_score, confusion, wrong_files
from host.tasks.example_task import ExampleTask
from host.tasks.intervals import interval_words
from host.tasks.task import Answer, Census, Lesson, Predictor

LEAST_IN_PART = {"train": 3, "validation": 1, "test": 1}  # of each class
LEAST_EXAMPLES, FEW_EXAMPLES = 5, 10  # in a class
LEARNING_RATE = 0.04
VIEWS_PER_RARE_EXAMPLE = 50  # times the number of its class's examples; more, and they are learnt by heart
EXAMPLES_PER_BATCH_PLACE, MAX_BATCH = 100, 128
MAX_UNNAMED_CLASSES = 20
MAX_SHOWN_RECALLS, MAX_RECALLS_ON_A_CARD = 40, 4


def _made_up_silences(found: Catalogue, split: Split, part: str) -> int:
    lacks_silence = SILENCE in found.labels and all(entry.target != SILENCE for entry in found.entries)
    return keyword_average(split.entries[part], found.labels) if lacks_silence and found.noise else 0


def _recall_words(recalls: dict[str, float | None], most: int) -> str:
    """The worst first."""
    known = sorted((share, label) for label, share in recalls.items() if share is not None)
    more = ", and no less for the other classes" if len(known) > most else ""
    return ", ".join(f"{label} {share:.3f}" for share, label in known[:most]) + more


class Classify(ExampleTask):
    name = "classify"
    headline = "accuracy"
    headline_title = "accuracy"
    quality_words = "validation accuracy (in which rare classes weigh more)"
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

    def capped(self, found: Catalogue, split: Split) -> Split:
        return split if found.is_for_scoring else without_surplus_unknowns(split, found.labels)

    def made_up(self, found: Catalogue, split: Split, part: str) -> Iterator[Example]:
        if count := _made_up_silences(found, split, part):
            for index, clip in enumerate(KINDS[found.reader.form.kind].backgrounds(found, part, count)):
                yield Example(target=SILENCE, values=clip, recording=f"{NOISE_FOLDER}, {part} clip {index + 1}")

    def is_small(self, dataset: Dataset) -> bool:
        targets = np.concatenate([dataset.targets(part) for part in PARTS])
        return LEAST_EXAMPLES <= int(np.bincount(targets, minlength=len(dataset.labels)).min()) <= FEW_EXAMPLES

    def census(self, dataset: Dataset) -> Census:
        counts = {part: np.bincount(dataset.targets(part), minlength=len(dataset.labels)) for part in dataset.counts}
        return {part: dict(zip(dataset.labels, row.tolist(), strict=True)) for part, row in counts.items()}

    def undecoded_census(self, found: Catalogue) -> Census:
        split, census = self.capped(found, split_catalogue(found)), {}
        for part, entries in split.entries.items():
            counts = Counter(entry.target for entry in entries)
            counts[SILENCE] += _made_up_silences(found, split, part)
            census[part] = {label: counts[label] for label in found.labels}
        return census

    def require_enough(self, dataset: Dataset) -> None:
        self.require_counts(self.census(dataset), PARTS[:2] if dataset.fold_counts else PARTS)

    def require_counts(self, census: Census, parts: Sequence[str] = PARTS) -> None:
        labels = list(census["train"])
        if len(labels) < 2:
            raise InputError(f"a search needs at least two classes, but there is only {labels[0]!r}")
        short = [
            f"{label!r} has {' + '.join(str(census[part][label]) for part in PARTS)}"
            for label in labels
            if any(census[part][label] < LEAST_IN_PART[part] for part in parts)
        ]
        if short:
            raise InputError(
                f"too few examples for training + validation + test: {'; '.join(short)}. Each class needs at least "
                f"{LEAST_EXAMPLES}, from several recordings, as all of one speaker, subject or recording stays in one "
                "part. Add recordings, or choose other classes with --classes"
            )

    def recipe_defaults(self, dataset: Dataset) -> dict[str, Any]:
        batch = min(max(dataset.counts["train"] // EXAMPLES_PER_BATCH_PLACE, Recipe().batch), MAX_BATCH)
        # A brief training from random weights ranks architectures well. Inherited weights hide what they are worth.
        return {"optimiser": "muon", "learning_rate": LEARNING_RATE, "batch": batch, "inherit_weights": False}

    def lengths(self, dataset: Dataset, recipe: Recipe) -> Lengths:
        lengths = super().lengths(dataset, recipe)
        if not recipe.balance_classes:
            return lengths
        targets = dataset.targets("train")
        turns = balanced_turns(targets)
        views = VIEWS_PER_RARE_EXAMPLE * np.bincount(targets).min()
        steps = round(views * turns.sum() / turns.max() / recipe.batch)
        return replace(lengths, long_steps=min(lengths.long_steps, max(steps, 2 * lengths.usual_steps)))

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
        """An earlier model may lack some of the classes, and then never names them."""
        answers, known = answers_of(graph, dataset, parts), graph.metadata.labels or dataset.labels
        outputs = np.full((len(answers.targets), len(dataset.labels)), answers.outputs.min() - 1)
        for index, label in enumerate(dataset.labels):
            if label in known:
                outputs[:, index] = answers.outputs[:, known.index(label)]
        return self.score(replace(answers, outputs=outputs), dataset)

    def score(self, answers: Answers, dataset: Dataset) -> Score:
        labels = dataset.labels
        details = {"examples": len(answers.targets), "wrong_files": wrong_files(answers, labels)}
        score = classifier_score(answers, labels)
        return replace(score, figures=score.figures | confusion(answers, labels) | details)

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
        model, labels, codes = ExampleModel(graph, cached=True), graph.metadata.labels or [], graph.outputs[0]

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
        by_class = class_figures(figures) if "confusion_matrix" in figures else figures
        if "recall" in by_class:  # the validation scores of a run of format 1 have none
            note = f"the largest class has a share of {by_class['largest_class_share']:.3f}"
            if "confusion_matrix" not in figures:  # or else the remarks have it
                note += f"; recall: {_recall_words(by_class['recall'], MAX_RECALLS_ON_A_CARD)}"
            value = f"{by_class['balanced_accuracy']:.3f}"
            cards.append(Card(title=f"{part} balanced accuracy", value=value, note=note))
        return cards

    def remarks(self, figures: Figures) -> list[str]:
        recalls = class_figures(figures)["recall"]
        remarks = [f"Recall: {_recall_words(recalls, MAX_SHOWN_RECALLS)}."]
        if missed := [label for label in recalls if recalls[label] == 0]:
            remarks.append(f"The model finds no example of {', '.join(missed)}, whatever its accuracy says.")
        return remarks + super().remarks(figures)

    def places(self, figures: Figures) -> list[Listing]:
        rows = [
            [each["file"], each["label"], each["answer"], f"{each['score']:.2f}", f"{each['wrong_share']:.0%}"]
            for each in figures.get("wrong_files", [])[:SHOWN_FILES]
        ]
        headings = ["File", "Class", "Answer", "Its score", "Wrong examples"]
        return [Listing(title="The worst mistakes", headings=headings, rows=rows)] if rows else []

    def listings(self, figures: Figures) -> list[Listing]:
        rows = [[label, *counts] for label, counts in zip(figures["labels"], figures["confusion_matrix"], strict=True)]
        return [Listing(title="Rows: true class", headings=["", *figures["labels"]], rows=rows), *self.places(figures)]

    def charts(self, figures: Figures) -> dict[str, Chart]:
        return {"confusion": confusion_chart(figures["labels"], figures["confusion_matrix"])}
