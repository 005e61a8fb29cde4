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


@dataclass(frozen=True)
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
    file_bytes: int = 0
    layers: list[LayerCost] = field(default_factory=list)
    trace: Trace | None = None

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Measurement":
        layers, trace = [LayerCost(**layer) for layer in values["layers"]], values["trace"] and Trace(**values["trace"])
        return replace(cls(**values), layers=layers, trace=trace)

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(replace(self, trace=None)).items() if key != "trace"}

    @property
    def origin(self) -> str:
        return "simulated" if self.simulated else "measured"
