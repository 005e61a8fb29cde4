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
    millivolts: int | None = None
    calls_per_s: float | None = None  # of a model that listens; the figures above are then for one call
    layers: list[LayerCost] = field(default_factory=list)
    trace: Trace | None = None

    def as_json(self) -> dict[str, Any]:
        values = asdict(replace(self, trace=None))
        del values["trace"]
        if self.calls_per_s is None:
            del values["calls_per_s"]
        else:
            values["cycles_per_s"] = round(self.cycles * self.calls_per_s)
            values["load_percent"] = self.load_percent
            values["energy_mj_per_s"] = self.charged_mj
            values["mean_current_ma"] = self.mean_current_ma
        return values

    @property
    def charged_ms(self) -> float:
        """For one inference, or for one second of listening."""
        return self.latency_ms * (self.calls_per_s or 1)

    @property
    def charged_mj(self) -> float | None:
        return None if self.energy_mj is None else self.energy_mj * (self.calls_per_s or 1)

    @property
    def load_percent(self) -> float | None:
        return None if self.calls_per_s is None else self.charged_ms / 10

    @property
    def mean_current_ma(self) -> float | None:
        """While it listens, without the microphone or sensor."""
        if self.load_percent is None or self.charged_mj is None or not self.millivolts:
            return None
        idle_share = max(0.0, 1 - self.load_percent / 100)
        return 1000 * self.charged_mj / self.millivolts + idle_share * (self.idle_current_ma or 0)

    @property
    def columns(self) -> dict[str, float | None]:
        """For a table, by heading."""
        memory = {"Flash": self.flash_bytes, "RAM": self.ram_bytes}
        if self.counts_instructions:
            return {"Instructions": self.cycles, **memory}
        if self.calls_per_s is None:
            return {"ms": self.latency_ms, "mJ": self.energy_mj, **memory}
        return {"Load %": self.load_percent, "mA": self.mean_current_ma, **memory}

    @property
    def in_words(self) -> str:
        if self.counts_instructions:
            return f"{self.cycles:,} instructions, simulated"
        if self.calls_per_s is None:
            return f"{self.latency_ms:.2f} ms {self.origin}"
        return f"{self.load_percent:.2f}% of the processor {self.origin}"

    @property
    def origin(self) -> str:
        if self.counts_instructions:
            return "simulated, at one cycle for each instruction"
        return "simulated" if self.simulated else "measured"
