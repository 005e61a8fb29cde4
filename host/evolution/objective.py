"""What the user wants: hard limits, and the weights of the fitness."""

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt

from host.measuring.result import Measurement


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Limits(Section):
    max_ms: PositiveFloat | None = None
    max_mj: PositiveFloat | None = None
    max_flash_bytes: PositiveInt | None = None
    max_ram_bytes: PositiveInt | None = None

    def _excesses(self, cost: Measurement) -> list[tuple[float, str]]:
        figures = (
            (cost.latency_ms, self.max_ms, "ms"),
            (cost.energy_mj, self.max_mj, "mJ"),
            (cost.flash_bytes, self.max_flash_bytes, "bytes of flash"),
            (cost.ram_bytes, self.max_ram_bytes, "bytes of RAM"),
        )
        return [
            (value / limit - 1, f"{value:g} {unit} is over the limit of {limit:g}")
            for value, limit, unit in figures
            if value is not None and limit is not None and value > limit
        ]

    def violation(self, cost: Measurement) -> str | None:
        return "; ".join(text for _, text in self._excesses(cost)) or None

    def miss(self, cost: Measurement) -> float:
        return sum(excess for excess, _ in self._excesses(cost))


class Fitness(Section):
    """Groh and Kist's weighted sum. Each cost earns its whole weight at zero, and nothing at its scale."""

    accuracy_weight: NonNegativeFloat = 0.7
    memory_weight: NonNegativeFloat = 0.1
    time_weight: NonNegativeFloat = 0.1
    energy_weight: NonNegativeFloat = 0.1
    memory_scale_bytes: PositiveFloat = 800_000
    time_scale_ms: PositiveFloat = 200
    energy_scale_mj: PositiveFloat = 2

    def of(self, accuracy: float, cost: Measurement) -> float:
        """Where energy cannot be measured, its term is left out."""
        fitness = self.accuracy_weight * accuracy
        fitness += self.memory_weight * (1 - (cost.flash_bytes + cost.ram_bytes) / self.memory_scale_bytes)
        fitness += self.time_weight * (1 - cost.latency_ms / self.time_scale_ms)
        if cost.energy_mj is not None:
            fitness += self.energy_weight * (1 - cost.energy_mj / self.energy_scale_mj)
        return fitness
