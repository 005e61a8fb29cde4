"""One genome and what became of it."""

from dataclasses import dataclass
from enum import StrEnum

from host.measuring.result import Measurement
from host.space.genome import Genome


class State(StrEnum):
    TRAINING = "training"  # measured with random weights, and within the limits
    TRAINED = "trained"
    CONFIRMED = "confirmed"  # measured again with its final weights
    REJECTED = "rejected"  # over a limit
    FAILED = "failed"


@dataclass(frozen=True)
class Candidate:
    id: int
    genome: Genome
    parents: tuple[int, ...] = ()  # it inherits the weights of the first
    generation: int = 0
    is_finalist: bool = False
    state: State = State.TRAINING
    reason: str | None = None
    cost: Measurement | None = None
    validation_accuracy: float | None = None
    fitness: float | None = None
    decided_at_s: float | None = None  # on the run's own clock

    @property
    def rank(self) -> tuple[float, int]:
        """Sorts the fittest first."""
        assert self.fitness is not None
        return -self.fitness, self.id
