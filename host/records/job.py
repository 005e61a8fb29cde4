"""What a worker is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt

from host.records.genome import Genome
from host.records.section import Section


class Recipe(Section):
    epochs: PositiveInt | None = None  # by default they follow from the size of the data
    batch: PositiveInt = 48
    schedule: Literal["linear", "paper"] = "linear"
    weight_decay: NonNegativeFloat = 0.05
    label_smoothing: NonNegativeFloat = 0.05
    augment: bool = True
    balance_classes: bool = True
    inherit_weights: bool = True
    stop_early: bool = True
    cache_features: bool = True


@dataclass(frozen=True)
class Inheritance:
    genome: Genome
    weights: bytes


@dataclass(frozen=True)
class TrainingJob:
    candidate_id: int
    genome: Genome
    seed: int = 0
    recipe: Recipe = field(default_factory=Recipe)
    is_finalist: bool = False
    parent: Inheritance | None = None
    deadline_s: float | None = None  # by time.time(); the schedule speeds up to meet it
    max_duration_s: float | None = None  # of the training steps
    accuracy_to_matter: float = 0.0  # with less varied accuracy, it would not become a parent


@dataclass(frozen=True)
class Trained:
    validation_accuracy: float
    varied_accuracy: float  # on the validation part and augmented copies of it
    model: bytes
    weights: bytes
    stopped_early: bool = False


@dataclass(frozen=True)
class Failed:
    reason: str
