"""Reads the data in `boards/`."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from host.records.errors import InputError

PROJECT_ROOT = Path(__file__).parents[2]
PACKAGE_DATA = Path(__file__).with_name("files")  # a wheel has boards/ and zephyr_app/ here
BOARDS = (PACKAGE_DATA if PACKAGE_DATA.exists() else PROJECT_ROOT) / "boards"
FIRMWARE = BOARDS.with_name("zephyr_app")
REFERENCE_BOARD = "nrf52840dk"
AMPLE_BYTES = 128 << 20  # twice the largest file, and the largest tensor


@dataclass(frozen=True)
class Simulation:
    ram_bytes: int
    cache_bytes: int
    cache_line_bytes: int
    cache_miss_wait_cycles: float
    flash_read_wait_cycles: float
    branch_refill_cycles: float
    page_erase_ms: float
    word_write_us: float
    active_ma: float
    listening_ma: float
    asleep_ma: float


@dataclass(frozen=True)
class BoardSpec:
    name: str
    title: str
    usb_ids: list[str]  # patterns of "vendor:product" in hexadecimal
    baud: int
    clock_hz: int
    flash_bytes: int
    page_bytes: int
    store_bytes: int
    arena_bytes: int
    tflm_operators: str  # "all" or "common"
    default_millivolts: int
    min_millivolts: int
    max_millivolts: int
    has_dcdc: bool
    running_ma: list[float]  # the least and the most that a sound set-up shows, at the default voltage
    idle_ma: list[float]
    marker_pin: str
    supply_wiring: str
    simulation: Simulation | None = None

    def simulated_chip(self) -> Simulation:
        if self.simulation is None:
            raise InputError(f"the {self.title} cannot be simulated: boards/{self.name} has no [simulation] data")
        return self.simulation

    def without_memory_limits(self) -> BoardSpec:
        """For simulation. The timings stay the same."""
        chip = self.simulated_chip()
        return replace(
            self,
            title=f"{self.title} without memory limits",
            flash_bytes=self.flash_bytes + AMPLE_BYTES,
            store_bytes=self.store_bytes + AMPLE_BYTES,
            arena_bytes=self.arena_bytes + AMPLE_BYTES,
            simulation=replace(chip, ram_bytes=chip.ram_bytes + AMPLE_BYTES),
        )

    def current_factor(self, millivolts: int) -> float:
        """Relative to the default voltage. A DC/DC converter keeps the power the same, a linear one the current."""
        return self.default_millivolts / millivolts if self.has_dcdc else 1.0


def board_specs() -> dict[str, BoardSpec]:
    specs = {}
    for path in sorted(BOARDS.glob("*/board.toml")):
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        if "simulation" in data:
            data["simulation"] = Simulation(**data["simulation"])
        specs[path.parent.name] = BoardSpec(path.parent.name, **data)
    return specs


def board_spec(name: str) -> BoardSpec:
    specs = board_specs()
    if name not in specs:
        raise InputError(f"no board is called {name!r}; there are {', '.join(specs)}")
    return specs[name]
