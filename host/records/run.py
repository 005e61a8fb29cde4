"""What a run remembers beside its candidates."""

from dataclasses import asdict, dataclass, field
from typing import Any

from host.records.measurement import Measurement
from host.records.objective import Fitness, Limits
from host.records.score import Score

STORE_NAME = "run.sqlite"  # a folder with this file is a run


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What must not change when a run is resumed."""

    task: str
    classes: list[str]
    data: str = ""  # its fingerprint
    split: int = 1  # the version of the rules that split and decode it
    example: str = ""  # in words
    board: str = ""
    supply_millivolts: int | None = None
    engine: str = "compiled"
    preset: str | None = None
    pool: str | None = None
    seed: int = 0
    start: str | None = None  # a digest of the earlier result that it began with
    false_alarms_per_hour: float | None = None
    limits: Limits = field(default_factory=Limits)
    fitness: Fitness = field(default_factory=Fitness)
    # These tables of the settings are only compared.
    evolution: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    space: dict[str, Any] | None = None

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"limits": self.limits.model_dump(), "fitness": self.fitness.model_dump()}


@dataclass(frozen=True, kw_only=True)
class DataFacts:
    name: str
    kind: str
    examples: dict[str, int]  # by part
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    budget_s: float | None = None
    extended_at_s: float = 0.0  # when the run was last given more time, or had some left
    finalists_s: float | None = None  # what they took, if they then left time


@dataclass(frozen=True, kw_only=True)
class TestResult:
    candidate: int
    score: Score


@dataclass(frozen=True, kw_only=True)
class Remeasurement:
    """It has a cost, or else a problem."""

    id: int
    file: str
    cost: Measurement | None = None
    problem: str | None = None

    def as_json(self) -> dict[str, Any]:
        figures = self.cost.as_json() if self.cost else {}
        return {"id": self.id, "file": self.file, **figures, "problem": self.problem}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A user's own model, on the run's data. It has a cost, or else a problem."""

    score: Score
    part: str
    notes: list[str]
    cost: Measurement | None = None
    problem: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {"cost": self.cost.as_json() if self.cost else None, "problem": self.problem}


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    identity: Identity | None = None
    data: DataFacts | None = None
    pool: dict[str, Any] | None = None  # the space that it began with
    recipe: dict[str, Any] = field(default_factory=dict)  # with the defaults for its task and data
    schedule: Schedule = field(default_factory=Schedule)
    elapsed_s: float | None = None  # at its last result
    ending: str | None = None  # why it left some of its time unused
    boards: dict[str, Measurement] = field(default_factory=dict)  # the reference model on each
    test: TestResult | None = None
    remeasured: dict[str, list[Remeasurement]] = field(default_factory=dict)  # by board, the latest last
    compared: dict[str, Comparison] = field(default_factory=dict)  # by the file's path, as given

    @property
    def training(self) -> dict[str, Any]:
        """Earlier runs have all of the recipe in their identity."""
        return self.recipe or (self.identity.training if self.identity else {})
