"""A search's settings, from a preset, a TOML file and the caller."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from host.data.dataset import Dataset, Kind
from host.data.options import DataOptions
from host.records.errors import InputError
from host.records.job import Recipe
from host.records.objective import Fitness, Limits
from host.records.section import Section, checked
from host.search.plan import Evolution, Plan
from host.space.pool import START, GenePool

PRESETS = Path(__file__).parents[1] / "presets"
PAPER_POOLS = {"1d": "waveform", "2d": "stft"}
MAX_CONFIG_BYTES = 1 << 20
SCORING_S_PER_EXAMPLE = 0.0005  # kept back for the last models


class Settings(Section):
    preset: Literal["paper"] | None = None
    pool: Literal["1d", "2d"] | None = None
    classes: list[str] | None = None
    kind: Kind | None = None
    window: PositiveInt | None = None
    columns: list[str] | None = None
    group_pattern: str | None = None
    board: str | None = None
    ppk2: str | None = None
    ppk2_mode: Literal["source", "ampere"] | None = None
    millivolts: int | None = None
    firmware: Path | None = None
    engine: Literal["compiled", "tflm", "prefer_tflm"] = "compiled"
    minutes: PositiveFloat | None = None
    candidates: PositiveInt | None = None
    seed: NonNegativeInt = 0
    workers: int | None = Field(default=None, ge=1, le=1024)
    ray: str | None = None
    limits: Limits = Limits()
    fitness: Fitness = Fitness()
    evolution: Evolution = Evolution()
    training: Recipe = Recipe()
    space: GenePool | None = None  # by default, the one for the kind of data

    @property
    def data_options(self) -> DataOptions:
        return DataOptions(self.classes, self.kind, self.window, self.columns, self.group_pattern)

    def plan(self, dataset: Dataset, default_minutes: float) -> Plan:
        pool, evolution = self.space or default_pool(dataset.form.kind), self.evolution
        if self.pool:
            pool = pool.model_copy(update={"rules": pool.rules | {START: [PAPER_POOLS[self.pool]]}})
        candidates = self.candidates or (evolution.generations and evolution.generations * evolution.population)
        minutes = self.minutes or (None if candidates else default_minutes)
        parts = pool.for_data(dataset), self.limits, self.fitness.within(self.limits), evolution, self.training
        scoring_s = SCORING_S_PER_EXAMPLE * sum(dataset.counts.get(part, 0) for part in ("validation", "test"))
        return Plan(*parts, self.seed, minutes and max(60 * minutes - scoring_s, 1), candidates)


def default_pool(kind: Kind) -> GenePool:
    return GenePool.model_validate(_read_toml(PRESETS / f"{kind}.toml"))


def load_settings(config: Path | None, options: Mapping[str, Any]) -> Settings:
    """`options` override the file, unless they are None. Limits may stand among them."""
    values = _read_toml(config) if config else {}
    if isinstance(values.get("space"), str) and config:
        values["space"] = _read_toml(config.parent / values["space"])
    given = {name: value for name, value in options.items() if value is not None}
    limits = {name: given.pop(name) for name in Limits.model_fields if name in given}
    values = _merged(_merged(values, given), {"limits": limits} if limits else {})
    if values.get("preset") == "paper":
        preset = _read_toml(PRESETS / "paper.toml")
        values = _merged(preset, values) | {"space": values.get("space", preset["space"])}
    elif "pool" in values:
        raise InputError("pool chooses between the two pools of the paper preset, which is not selected")
    return checked(Settings, values)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    sections = {k: base[k] | v for k, v in changes.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return base | changes | sections


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_CONFIG_BYTES >> 20} MB")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error
