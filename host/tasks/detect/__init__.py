"""Listening to a stream all day, and reporting each event in it."""

import difflib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from codegen.graph import Graph
from codegen.listening import require_detector
from codegen.metadata import Listening
from host.data.catalogue import Catalogue, Targets
from host.data.dataset import PARTS, Dataset, Form
from host.data.decoding import empty_dataset
from host.data.loading import Source
from host.data.options import DataOptions
from host.data.reading import Reader
from host.records.display import Card, Chart, Listing
from host.records.errors import InputError
from host.records.genome import Genome
from host.records.job import Lengths, Recipe, TrainingJob
from host.records.score import Figures, Score
from host.space.blocks import STREAM_NECK, WHOLE_EXAMPLE_GENES
from host.space.front_end import FrontEndBuilder
from host.space.network import Network
from host.space.pool import END, GenePool
from host.space.quantisation import Parameters
from host.tasks.classify.classes import match_classes
from host.tasks.detect import display
from host.tasks.detect.decoding import decode_streams, with_noise_and_labels
from host.tasks.detect.lesson import ROUND_STEPS, DetectorLesson
from host.tasks.detect.model import detector_graph, detector_network
from host.tasks.detect.scoring import Listener, score_detector
from host.tasks.detect.streams import LATE_S, Streams, medium_of
from host.tasks.detect.validation import MAX_COPY_S
from host.tasks.task import Answer, Census, Lesson, Predictor, Task

OTHER = "/other"  # what lies outside any folder; no folder can have this name
DEFAULT_FALSE_ALARMS_PER_HOUR = 1.0
MIN_EVENTS = (6, 1, 1)  # of each label in each part
MIN_OTHER_S = (20, 4, 4)
USUAL_STEPS, LONG_STEPS, LONG_COPIES = 1200, 400_000, 5
CLOSING_S, CLOSING_S_PER_SAMPLE = 14.0, 4e-8


class Detect(Task):
    name = "detect"
    headline = "missed_share"
    headline_title = "share missed"
    quality_words = "share of validation events found"
    test_figures = (
        "events",
        "missed_share",
        "confidence_interval",
        "missed_share_in_noise",
        "hours",
        "false_alarms_per_hour",
        "false_alarm_interval",
        "false_alarm_places",
    )
    finalist_share = 0.75

    def claims(self, source: Source, options: DataOptions) -> bool:
        return bool(options.detect)

    def targets(self, source: Source, options: DataOptions) -> Targets:
        """An event needs no folder, as label files may have it."""
        if not options.detect or options.classes:
            raise InputError(
                "a detector takes its events from --detect, and all other classes as what must not trigger"
            )
        labels = list(options.detect)
        label_of = match_classes(labels, source.words, has_noise=False, allow_absent=True)
        by_word = {word: label_of.get(word, word) for word in source.words}
        return Targets(labels=labels, by_word=by_word, without_word=OTHER)

    def catalogue(self, source: Source, options: DataOptions) -> Catalogue:
        found = with_noise_and_labels(super().catalogue(source, options))
        self.form(found, options)  # so that a missing rate is named before anything starts
        return found

    def form(self, found: Catalogue, options: DataOptions) -> Form:
        """Of one sample."""
        form = found.reader.form
        stamped_hz = math.ceil(form.row_rate_hz) if form.row_rate_hz else None
        rate_hz = options.sample_rate or stamped_hz or medium_of(form.kind).default_rate_hz
        if rate_hz is None:
            raise InputError(
                "false alarms are counted by the hour, and no time stamps give the rate, "
                "so give the rows in a second with --sample-rate"
            )
        return replace(form, shape=(1, *form.shape[1:]), sample_rate=rate_hz, row_rate_hz=None)

    def describe(self, form: Form) -> str:
        columns = f" of {', '.join(form.columns)}" if form.columns else ""
        return f"events in {medium_of(form.kind).name}{columns} at {form.sample_rate:,} Hz"

    def decode(self, found: Catalogue, options: DataOptions, folder: Path, parts: Sequence[str]) -> Dataset:
        dataset = replace(
            empty_dataset(found, self.name, folder),
            form=self.form(found, options),
            false_alarms_per_hour=options.false_alarms_per_hour or DEFAULT_FALSE_ALARMS_PER_HOUR,
        )
        dataset = decode_streams(dataset, found, parts)
        streams = Streams(dataset)
        if found.is_for_scoring:
            return dataset
        hours = " + ".join(f"{streams.seconds(streams.others(part)) / 3600:.3g}" for part in parts)
        return replace(dataset, notes=[f"{hours} hours must not trigger", *dataset.notes])

    def is_empty(self, dataset: Dataset) -> bool:
        return not Streams(dataset).recordings

    def require_enough(self, dataset: Dataset) -> None:
        streams = Streams(dataset)
        by_part = [Counter(event.label for event in streams.events(part)) for part in PARTS]
        for index, label in enumerate(dataset.labels):
            counts = [counted[index] for counted in by_part]
            if not any(counts):
                folders = {Path(recording.name).parts[0] for recording in streams.recordings}
                hints = [f"; did you mean {close!r}?" for close in difflib.get_close_matches(label, folders, n=1)]
                raise InputError(f"no folder and no label in a label file is called {label!r}{''.join(hints)}")
            if any(count < least for count, least in zip(counts, MIN_EVENTS, strict=True)):
                raise InputError(
                    f"too few events for training + validation + test: {label!r} has {' + '.join(map(str, counts))}, "
                    f"and needs at least {' + '.join(map(str, MIN_EVENTS))}. All of one person stays in one part"
                )
        others_s = [streams.seconds(streams.others(part)) for part in PARTS]
        if any(seconds < least for seconds, least in zip(others_s, MIN_OTHER_S, strict=True)):
            raise InputError(
                f"a detector must also learn what not to report, and there are only {sum(others_s):.0f} s of that "
                f"({' + '.join(f'{seconds:.0f}' for seconds in others_s)} s for training + validation + test). "
                f"Add a folder with {streams.medium.what_to_add}"
            )

    def check(self, dataset: Dataset, found: Catalogue) -> list[str]:
        return []  # a stream has no examples to compare

    def census(self, dataset: Dataset) -> Census:
        streams = Streams(dataset)
        counted = {part: Counter(event.label for event in streams.events(part)) for part in dataset.counts}
        return {part: {label: counted[part][index] for index, label in enumerate(dataset.labels)} for part in counted}

    def default_space(self, dataset: Dataset) -> Path:
        return medium_of(dataset.form.kind).default_space

    def adapted(self, default: GenePool, dataset: Dataset) -> GenePool:
        """A network must reach over the whole event, so longer events get longer kernels."""
        streams = Streams(dataset)
        stretch = max(1.0, streams.event_s(0.5) / streams.medium.usual_event_s)
        separable = default.genes["separable"]
        kernels = [round(kernel * stretch) for kernel in separable["kernel"]]
        return default.model_copy(update={"genes": default.genes | {"separable": separable | {"kernel": kernels}}})

    def front_ends(self, dataset: Dataset) -> dict[str, FrontEndBuilder]:
        return {builder.__name__: builder for builder in medium_of(dataset.form.kind).front_ends}

    def require_suitable(self, pool: GenePool, dataset: Dataset) -> None:
        self.require_front_ends(pool, dataset)
        used = {name for names in pool.rules.values() for name in names}
        if unfit := used & set(WHOLE_EXAMPLE_GENES):
            raise InputError(
                f"the gene {min(unfit)} needs a whole example, and a detector's genome ends in {STREAM_NECK}"
            )
        if pool.rules.get(STREAM_NECK) != [END]:
            raise InputError(f"in a detector's space, only {END} may follow {STREAM_NECK}")

    def lengths(self, dataset: Dataset, recipe: Recipe) -> Lengths:
        """An epoch is what lies between two rounds of fresh scenes."""
        streams = Streams(dataset)
        validated_s = (1 + LONG_COPIES) * min(MAX_COPY_S, streams.seconds(streams.others("validation")))
        scored = streams.medium.samples(validated_s + streams.seconds(streams.others("test")))
        return Lengths(
            epoch_steps=ROUND_STEPS,
            usual_steps=recipe.epochs * ROUND_STEPS if recipe.epochs else USUAL_STEPS,
            long_steps=LONG_STEPS,
            usual_copies=1,
            long_copies=LONG_COPIES,
            closing_s=CLOSING_S + CLOSING_S_PER_SAMPLE * scored,
        )

    def network(self, genome: Genome, dataset: Dataset) -> Network:
        return detector_network(genome, dataset)

    def graph(self, network: Network, parameters: Parameters, dataset: Dataset) -> Graph:
        untuned = Listening(
            threshold=0, lock_out_steps=1, late_s=LATE_S, false_alarms_per_hour=dataset.false_alarms_per_hour
        )
        return detector_graph(network, parameters, dataset, untuned)

    def lesson(self, job: TrainingJob, network: Network, dataset: Dataset, random: np.random.Generator) -> Lesson:
        return DetectorLesson(job, network, dataset, random)

    def options_for(self, graph: Graph) -> DataOptions:
        require_detector(graph)
        metadata = graph.metadata
        return DataOptions(
            detect=metadata.labels, kind=metadata.data_kind, columns=metadata.columns, sample_rate=metadata.sample_rate
        )

    def evaluate(self, graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Score:
        return score_detector(graph, dataset, parts)

    def can_compare(self, graph: Graph, dataset: Dataset) -> bool:
        labels = graph.metadata.labels or []
        is_alike = graph.metadata.sample_rate == dataset.form.sample_rate and dataset.labels[: len(labels)] == labels
        return is_alike and super().can_compare(graph, dataset)

    def model_figures(self, validation: Figures, test: Figures | None) -> Figures:
        return {"delay_ms": test["delay_ms"] if test else None}

    def notes(self, figures: Figures, found: Catalogue, dataset: Dataset) -> list[str]:
        return dataset.notes

    def predictor(self, graph: Graph) -> Predictor:
        listener, labels, rate_hz = Listener(graph), graph.metadata.labels, graph.metadata.sample_rate
        assert labels and rate_hz

        def answer(reader: Reader, name: str) -> Answer:
            reports = listener.reports(listener.scores(reader.blocks(name, rate_hz)))
            events = [{"label": labels[report.label], "time_s": round(report.time_s, 3)} for report in reports]
            words = ", ".join(f"{event['label']} at {event['time_s']:.2f} s" for event in events)
            return Answer(figures={"events": events}, words=words or "no event")

        return answer

    def verdict(self, figures: Figures) -> str:
        return display.verdict(figures)

    def cards(self, part: str, figures: Figures) -> list[Card]:
        return display.cards(part, figures)

    def remarks(self, figures: Figures) -> list[str]:
        return display.remarks(figures)

    def places(self, figures: Figures) -> list[Listing]:
        return display.places(figures)

    def charts(self, figures: Figures) -> dict[str, Chart]:
        return {"trade_off": display.trade_off_chart(figures)}
