"""One genome and what became of it."""

from dataclasses import dataclass
from enum import StrEnum

from host.records.genome import Genome
from host.records.measurement import Measurement


class State(StrEnum):
    PROPOSED = "proposed"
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
    state: State = State.PROPOSED
    reason: str | None = None
    cost: Measurement | None = None
    validation_accuracy: float | None = None
    fitness: float | None = None
    merit: float | None = None  # the fitness with its varied accuracy, which is less noisy and seldom perfect
    decided_at_s: float | None = None  # on the run's own clock

    @property
    def is_decided(self) -> bool:
        return self.state not in (State.PROPOSED, State.TRAINING)

    @property
    def rank(self) -> tuple[float, int]:
        """Sorts the fittest first."""
        assert self.fitness is not None
        return -self.fitness, self.id

    @property
    def breeding_rank(self) -> tuple[float, int]:
        assert self.merit is not None
        return -self.merit, self.id
