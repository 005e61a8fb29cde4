"""One genome and what became of it."""

from dataclasses import dataclass
from enum import StrEnum

from host.records.genome import Genome
from host.records.measurement import Measurement
from host.records.score import Score


class State(StrEnum):
    PROPOSED = "proposed"
    TRAINING = "training"  # measured with random weights, and within the limits
    TRAINED = "trained"
    CONFIRMED = "confirmed"  # measured again with its final weights
    REJECTED = "rejected"  # over a limit
    FAILED = "failed"


UNDECIDED = (State.PROPOSED, State.TRAINING)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    id: int
    genome: Genome
    parents: tuple[int, ...] = ()
    generation: int = 0
    is_finalist: bool = False
    state: State = State.PROPOSED
    reason: str | None = None
    cost: Measurement | None = None
    score: Score | None = None  # on the validation part
    steps: int | None = None  # of its own training
    fitness: float | None = None
    merit: float | None = None  # the fitness with its varied quality, which is less noisy and seldom perfect
    decided_at_s: float | None = None  # on the run's own clock

    @property
    def is_decided(self) -> bool:
        return self.state not in UNDECIDED

    @property
    def rank(self) -> tuple[float, int]:
        """Sorts the fittest first."""
        assert self.fitness is not None
        return -self.fitness, self.id

    @property
    def breeding_rank(self) -> tuple[float, int]:
        assert self.merit is not None
        return -self.merit, self.id
