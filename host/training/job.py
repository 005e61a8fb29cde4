"""What a worker is asked, and what it answers."""

from dataclasses import dataclass

from host.space.genome import Genome


@dataclass(frozen=True)
class Inheritance:
    genome: Genome
    weights: bytes


@dataclass(frozen=True)
class TrainingJob:
    candidate_id: int
    genome: Genome
    seed: int
    is_finalist: bool
    parent: Inheritance | None
    deadline_s: float | None  # by time.time(); the schedule speeds up to meet it


@dataclass(frozen=True)
class Trained:
    candidate_id: int
    validation_accuracy: float
    model: bytes
    weights: bytes


@dataclass(frozen=True)
class Failed:
    candidate_id: int
    reason: str
