"""What a task owns: its targets, head, loss, score, and its part of the report."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from codegen.graph import Graph, ModelError, require
from codegen.metadata import Metadata
from codegen.tflite_writer import serialise_graph
from host.data.catalogue import Catalogue, Targets
from host.data.dataset import Dataset, Form
from host.data.loading import Source
from host.data.options import DataOptions
from host.data.reading import Reader
from host.kinds import KINDS
from host.records.display import Card, Chart, Listing
from host.records.errors import InputError
from host.records.genome import Genome, genome_to_json
from host.records.job import Lengths, Recipe, TrainingJob
from host.records.score import Figures, Score
from host.space.blocks import STREAM_NECK
from host.space.front_end import FrontEnd, FrontEndBuilder
from host.space.network import Network
from host.space.pool import START, GenePool
from host.space.quantisation import Parameters, untrained_parameters
from host.space.traits import Traits, traits_of
from host.tasks.checks import check_examples

DOUBTS = "doubts"  # the key among the test figures for what `check` found
FOLDS = "folds"  # and for their number, if cross-validation gave the figures
MAX_WEIGHTS = 4_000_000  # several times what any board stores

Census = dict[str, dict[str, int]]  # examples by part and label
Predict = Callable[[np.ndarray], np.ndarray]  # from codes to the last layer's values, in floating point


@dataclass(frozen=True, kw_only=True)
class Outcome:
    graph: Graph
    score: Score  # on the validation part
    varied_quality: float


@dataclass(frozen=True, kw_only=True)
class Answer:
    """For one file."""

    figures: Figures
    words: str


Predictor = Callable[[Reader, str], Answer]  # of a file's reader, and its name there


class Lesson(ABC):
    """One candidate's training, as far as the task decides it."""

    input_scale: float  # of the front end's codes
    input_zero_point: int

    @abstractmethod
    def calibration(self) -> np.ndarray:
        """Codes, from which the ranges of the activations are taken."""

    @abstractmethod
    def batch(self, progress: float, predict: Predict) -> tuple[np.ndarray, np.ndarray]:
        """Codes and what is wanted for them, always in the same shapes. `progress` runs from 0 to 1 in each stage."""

    @abstractmethod
    def loss(self, outputs: Any, wanted: Any) -> Any:
        """Of TensorFlow's tensors."""

    def decay_factor(self, recent_loss: float) -> float:
        """Of the recipe's weight decay."""
        return 1.0

    @abstractmethod
    def rough_quality(self, predict: Predict) -> float:
        """The varied quality, before quantisation."""

    @abstractmethod
    def finish(self, parameters: Parameters) -> Outcome:
        """The model, scored in the device's arithmetic."""


class Task(ABC):
    name: ClassVar[str]
    headline: ClassVar[str]  # the figure that tables and plots show
    headline_title: ClassVar[str]
    quality_words: ClassVar[str]  # as a term of the fitness
    test_figures: ClassVar[Sequence[str]]  # those that summary.json has
    finalist_share: ClassVar[float] = 0.4  # of the time, by default

    def claims(self, source: Source, options: DataOptions) -> bool:
        """Whether this is the task, where the user has named none."""
        return False

    @abstractmethod
    def targets(self, source: Source, options: DataOptions) -> Targets: ...

    def catalogue(self, source: Source, options: DataOptions) -> Catalogue:
        return source.catalogue(self.targets(source, options), options)

    def form(self, found: Catalogue, options: DataOptions) -> Form:
        """Of the dataset to come."""
        return found.reader.form

    @abstractmethod
    def decode(self, found: Catalogue, options: DataOptions, folder: Path, parts: Sequence[str]) -> Dataset:
        """Splits the recordings, and writes those of `parts` into `folder`."""

    def is_empty(self, dataset: Dataset) -> bool:
        return not any(dataset.counts.values())

    @abstractmethod
    def require_enough(self, dataset: Dataset) -> None:
        """Raises an InputError if no search can succeed."""

    def check(self, dataset: Dataset, found: Catalogue) -> list[str]:
        """Raises an InputError for data that was plainly misread. Returns what could flatter a score."""
        return check_examples(dataset, found)

    def census(self, dataset: Dataset) -> Census:
        return {part: {"all": count} for part, count in dataset.counts.items()}

    def undecoded_census(self, found: Catalogue) -> Census | None:
        """If each recording is one example. None if this task must decode to know."""
        return None

    def require_counts(self, census: Census) -> None:
        """As `require_enough`, for a task that has an undecoded census."""
        raise NotImplementedError

    def describe(self, form: Form) -> str:
        """The examples, in words."""
        return KINDS[form.kind].describe(form)

    def default_space(self, dataset: Dataset) -> Path:
        return KINDS[dataset.form.kind].default_space

    def adapted(self, default: GenePool, dataset: Dataset) -> GenePool:
        """The default space, fitted to the data."""
        return default

    def front_ends(self, dataset: Dataset) -> dict[str, FrontEndBuilder]:
        return {builder.__name__: builder for builder in KINDS[dataset.form.kind].front_ends}

    def require_suitable(self, pool: GenePool, dataset: Dataset) -> None:
        self.require_front_ends(pool, dataset)
        if any(STREAM_NECK in names for names in pool.rules.values()):
            raise InputError(f"the gene {STREAM_NECK} is for a detector, which --detect asks for")

    def require_front_ends(self, pool: GenePool, dataset: Dataset) -> None:
        fitting = self.front_ends(dataset)
        if others := set(pool.rules[START]) - set(fitting):
            raise InputError(
                f"the front end {min(others)} cannot {self.name} {dataset.form.kind} data; {', '.join(fitting)} can"
            )

    def front_end(self, genome: Genome, dataset: Dataset) -> FrontEnd:
        return self.front_ends(dataset)[genome[0].name](dataset, **dict(genome[0].settings))

    def recipe_defaults(self, dataset: Dataset) -> dict[str, Any]:
        """Where they are not the Recipe's own."""
        return {}

    @abstractmethod
    def lengths(self, dataset: Dataset, recipe: Recipe) -> Lengths: ...

    @abstractmethod
    def network(self, genome: Genome, dataset: Dataset) -> Network: ...

    @abstractmethod
    def graph(self, network: Network, parameters: Parameters, dataset: Dataset) -> Graph:
        """The whole model. Its metadata says what a cost is per."""

    @abstractmethod
    def lesson(self, job: TrainingJob, network: Network, dataset: Dataset, random: np.random.Generator) -> Lesson: ...

    @abstractmethod
    def options_for(self, graph: Graph) -> DataOptions:
        """How data is read to score this model."""

    @abstractmethod
    def evaluate(self, graph: Graph, dataset: Dataset, parts: Sequence[str]) -> Score: ...

    def can_compare(self, graph: Graph, dataset: Dataset) -> bool:
        """Whether a model of this task, from other data, can be scored on this as it is decoded."""
        metadata, form = graph.metadata, dataset.form
        columns = list(form.columns) if form.columns else None
        return (metadata.data_kind, metadata.columns) == (form.kind, columns)

    def evaluate_folds(self, graphs: Sequence[Graph], dataset: Dataset) -> Score:
        """Of one model for each fold, for a task that decodes small data into folds."""
        raise NotImplementedError

    @abstractmethod
    def predictor(self, graph: Graph) -> Predictor: ...

    def model_figures(self, validation: Figures, test: Figures | None) -> Figures:
        """What summary.json says of a model beside its scores and its cost."""
        return {}

    def notes(self, figures: Figures, found: Catalogue, dataset: Dataset) -> list[str]:
        """What `evaluate` says about the data."""
        return [*found.notes, *found.reader.notes]

    @abstractmethod
    def verdict(self, figures: Figures) -> str:
        """One line."""

    @abstractmethod
    def cards(self, part: str, figures: Figures) -> list[Card]: ...

    def remarks(self, figures: Figures) -> list[str]:
        """What a user must know beside the score."""
        remarks = [f"Take care: {doubt}." for doubt in figures.get(DOUBTS, ())]
        if FOLDS in figures:
            remarks.append(
                f"The test figures are from cross-validation: this architecture was trained {figures[FOLDS]} times "
                "more, and scored each time on examples that were left out."
            )
        return remarks

    def places(self, figures: Figures) -> list[Listing]:
        """Where the model was wrong."""
        return []

    def listings(self, figures: Figures) -> list[Listing]:
        """For the terminal, which has no plots."""
        return self.places(figures)

    def charts(self, figures: Figures) -> dict[str, Chart]:
        """Of the test part."""
        return {}

    def traits(self, genome: Genome, dataset: Dataset) -> Traits | None:
        """None if the genome makes no network for this data."""
        try:
            network = self.network(genome, dataset)
        except ModelError:
            return None
        return traits_of(network)

    def untrained_model(self, genome: Genome, dataset: Dataset) -> bytes:
        """With random weights, which cost on a board what trained ones do."""
        network = self.network(genome, dataset)
        weights = sum(math.prod(shape) for layer in network.layers if (shape := network.weight_shape(layer)))
        require(weights <= MAX_WEIGHTS, f"it has more than {MAX_WEIGHTS:,} weights")
        return serialise_graph(self.graph(network, untrained_parameters(network), dataset))


def metadata_of(network: Network, dataset: Dataset) -> Metadata:
    form = network.front_end.form
    return Metadata(
        task=dataset.task,
        labels=dataset.labels or None,
        sample_rate=form.sample_rate,
        row_rate_hz=form.row_rate_hz,
        data_kind=form.kind,
        columns=list(form.columns) if form.columns else None,
        pixel_range=form.pixel_range,
        data_fingerprint=dataset.fingerprint,
        seen=dataset.seen,
        reading=dataset.reading,
        genome=genome_to_json(network.genome),
    )
