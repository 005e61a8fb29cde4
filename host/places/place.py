"""What the search asks of the places where its jobs run."""

from concurrent.futures import Future
from typing import Protocol

from host.records.genome import Genome
from host.records.job import Failed, Trained, TrainingJob
from host.records.measurement import Measurement


class Meter(Protocol):
    """A model that cannot run ends in a ModelError."""

    count: int

    @property
    def is_lost(self) -> bool: ...

    def screen(self, genome: Genome) -> Future[Measurement]: ...

    def confirm(self, model: bytes) -> Future[Measurement]: ...


class Workers(Protocol):
    count: int

    def train(self, job: TrainingJob) -> Future[Trained | Failed]: ...
