"""What a model costs."""

from dataclasses import dataclass, field, replace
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
    layers: list[LayerCost] = field(default_factory=list)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Measurement":
        return replace(cls(**values), layers=[LayerCost(**layer) for layer in values["layers"]])

    @property
    def origin(self) -> str:
        return "simulated" if self.simulated else "measured"
