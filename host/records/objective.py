"""What the user wants: hard limits, and the weights of the fitness."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from host.records.errors import InputError
from host.records.measurement import Measurement
from host.records.section import Section

TIE_BREAKING_WEIGHT = 0.01
TIME_MARGIN = 1.05  # a search's results must also fit as the user builds and runs them
LOAD_MARGIN = 1.04  # for another compiler, and for a program that passes its samples in small blocks


class Limits(Section):
    max_ms: PositiveFloat | None = None
    max_mj: PositiveFloat | None = None
    max_load: PositiveFloat | None = None  # percent of the processor, while listening
    max_flash_bytes: PositiveInt | None = None
    max_ram_bytes: PositiveInt | None = None
    max_file_bytes: PositiveInt | None = None

    def _shares(self, cost: Measurement, time_margin: float) -> list[tuple[float, str]]:
        figures = (
            (time_margin * cost.latency_ms, self.max_ms, "ms" if time_margin == 1 else "ms, with its margin,"),
            (cost.charged_mj, self.max_mj, "mJ"),
            (cost.load_percent and LOAD_MARGIN * cost.load_percent, self.max_load, "% load, with its margin,"),
            (cost.flash_bytes, self.max_flash_bytes, "bytes of flash"),
            (cost.ram_bytes, self.max_ram_bytes, "bytes of RAM"),
            (cost.file_bytes, self.max_file_bytes, "bytes of file"),
        )
        return [
            (value / limit, f"{value:g} {unit} is over the limit of {limit:g}")
            for value, limit, unit in figures
            if value is not None and limit is not None
        ]

    def require_listener(self, is_listener: bool) -> None:
        if self.max_load is not None and not is_listener:
            raise InputError("--max-load limits a detector, which --detect asks for; other models take --max-ms")

    def violation(self, cost: Measurement, time_margin: float = TIME_MARGIN) -> str | None:
        return "; ".join(text for share, text in self._shares(cost, time_margin) if share > 1) or None

    def used_share(self, cost: Measurement) -> float:
        """Of the limit that is nearest, or furthest exceeded."""
        return max((share for share, _ in self._shares(cost, TIME_MARGIN)), default=0.0)


class Fitness(Section):
    """Groh and Kist's weighted sum. Each cost earns its whole weight at zero, and nothing at its scale."""

    accuracy_weight: PositiveFloat = 0.7  # of the quality, whatever the task
    memory_weight: NonNegativeFloat = 0.1
    time_weight: NonNegativeFloat = 0.1
    energy_weight: NonNegativeFloat = 0.1
    memory_scale_bytes: PositiveFloat = 800_000
    time_scale_ms: PositiveFloat = 200
    energy_scale_mj: PositiveFloat = 2
    memory: Literal["flash_and_ram", "file"] = "flash_and_ram"

    def within(self, limits: Limits) -> Fitness:
        """A limit says what the user can afford, so a cost that it bounds only breaks ties, unless they weigh it."""
        bounded = {"memory_weight"} if limits.max_flash_bytes or limits.max_ram_bytes else set()
        if limits.max_ms or limits.max_mj or limits.max_load:
            bounded = {"memory_weight", "time_weight", "energy_weight"}
        return self.model_copy(update=dict.fromkeys(bounded - self.model_fields_set, TIE_BREAKING_WEIGHT))

    def memory_bytes(self, cost: Measurement) -> int:
        return cost.file_bytes if self.memory == "file" else cost.flash_bytes + cost.ram_bytes

    def cost_shares(self, cost: Measurement) -> tuple[float, float, float]:
        """Time, energy and memory, each over its scale."""
        return (
            cost.charged_ms / self.time_scale_ms,
            (cost.charged_mj or 0) / self.energy_scale_mj,
            self.memory_bytes(cost) / self.memory_scale_bytes,
        )

    def of(self, quality: float, cost: Measurement) -> float:
        """Where energy cannot be measured, its term is left out."""
        time, energy, memory = self.cost_shares(cost)
        fitness = self.accuracy_weight * quality + self.memory_weight * (1 - memory) + self.time_weight * (1 - time)
        if cost.energy_mj is not None:
            fitness += self.energy_weight * (1 - energy)
        return fitness

    def quality_for(self, fitness: float, cost: Measurement) -> float:
        return (fitness - self.of(0, cost)) / self.accuracy_weight
