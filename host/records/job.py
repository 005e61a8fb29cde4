"""What a worker is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from host.records.genome import Genome
from host.records.score import Score
from host.records.section import Section


class Recipe(Section):
    """A task may have other defaults."""

    epochs: PositiveInt | None = None  # by default they follow from the size of the data
    batch: PositiveInt = 48
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 0.01  # at its peak
    schedule: Literal["linear", "paper"] = "linear"
    weight_decay: NonNegativeFloat = 0.05
    label_smoothing: NonNegativeFloat = 0.05
    augment: bool = True
    balance_classes: bool = True
    inherit_weights: bool = True
    cache_features: bool = True


@dataclass(frozen=True, kw_only=True)
class Lengths:
    """How much training suits a task and its data. A strategy asks for these, or for others."""

    epoch_steps: int
    usual_steps: int
    long_steps: int
    usual_copies: int = 0  # varied ones of the recordings
    long_copies: int = 0
    closing_s: float = 0.0  # to convert, measure and test the last models, and write the report


@dataclass(frozen=True, kw_only=True)
class Inheritance:
    genome: Genome
    weights: bytes
    is_folded: bool = False  # as in a model file, with the normalisation in the kernels


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    candidate_id: int
    genome: Genome
    stages: tuple[int, ...]  # the steps of each; it is scored between them
    seed: int = 0
    recipe: Recipe = field(default_factory=Recipe)
    parent: Inheritance | None = None
    fold: int | None = None  # of cross-validation, whose parts then take the place of the data's
    copies: int = 0  # of the recordings themselves, each varied, as far as time and memory allow
    deadline_s: float | None = None  # by time.time(); the schedule speeds up to meet it
    max_duration_s: float | None = None  # of the training steps


@dataclass(frozen=True, kw_only=True)
class Trained:
    score: Score  # on the validation part
    varied_quality: float  # on that and on augmented copies of it
    model: bytes
    weights: bytes
    steps: int


@dataclass(frozen=True, kw_only=True)
class Failed:
    reason: str
