"""What a model costs."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class LayerCost:
    index: int  # of the operator in the file
    operator: str
    output_shape: list[int]
    cycles: int
    multiply_adds: int
    flash_bytes: int
    ram_bytes: int


@dataclass(frozen=True)
class Trace:
    currents_ma: list[float]
    step_ms: float
    window_start_ms: float
    window_ms: float
    inferences: int  # in the window


@dataclass(frozen=True, kw_only=True)
class Measurement:
    board: str
    engine: str
    simulated: bool
    cycles: int
    latency_ms: float
    flash_bytes: int
    ram_bytes: int
    energy_mj: float | None = None
    energy_spread_mj: float | None = None
    idle_current_ma: float | None = None
    matches_reference: bool | None = None
    reference: str | None = None
    first_differing_layer: int | None = None
    counts_instructions: bool = False  # in Renode, `cycles` and `latency_ms` take each instruction as one cycle
    file_bytes: int = 0
    calls_per_s: float | None = None  # of a model that listens; the figures above are then for one call
    layers: list[LayerCost] = field(default_factory=list)
    trace: Trace | None = None

    def as_json(self) -> dict[str, Any]:
        values = asdict(replace(self, trace=None))
        del values["trace"]
        return values

    @property
    def charged_ms(self) -> float:
        """For one inference, or for one second of listening."""
        return self.latency_ms * (self.calls_per_s or 1)

    @property
    def charged_mj(self) -> float | None:
        return None if self.energy_mj is None else self.energy_mj * (self.calls_per_s or 1)

    @property
    def columns(self) -> dict[str, float | None]:
        """For a table, by heading."""
        return {"ms": self.latency_ms, "mJ": self.energy_mj, "Flash": self.flash_bytes, "RAM": self.ram_bytes}

    @property
    def in_words(self) -> str:
        return f"{self.latency_ms:.2f} ms {self.origin}"

    @property
    def origin(self) -> str:
        if self.counts_instructions:
            return "simulated, at one cycle for each instruction"
        return "simulated" if self.simulated else "measured"
