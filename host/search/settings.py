"""A search's settings, from a preset, a TOML file and the caller."""

import tomllib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from host.data.dataset import Dataset
from host.data.options import DataOptions
from host.kinds import KINDS
from host.kinds.kind import PRESETS
from host.records.errors import InputError
from host.records.job import Recipe
from host.records.objective import Fitness, Limits
from host.records.section import Section, checked
from host.space.pool import START, GenePool
from host.strategies import STRATEGIES
from host.strategies.plan import Evolution, Plan
from host.tasks import TASKS
from host.tasks.detect import Detect
from host.tasks.regress import Regress
from host.tasks.task import Task

PAPER_POOLS = {"1d": "waveform", "2d": "stft"}
MAX_CONFIG_BYTES = 1 << 20


class Settings(Section):
    preset: Literal["paper"] | None = None
    pool: Literal["1d", "2d"] | None = None
    task: str | None = None
    classes: list[str] | None = None
    detect: list[str] | None = Field(default=None, min_length=1)
    false_alarms_per_hour: PositiveFloat | None = None
    sample_rate: int | None = Field(default=None, ge=1, le=192_000)
    kind: str | None = None
    window: PositiveInt | None = None
    columns: list[str] | None = None
    label: str | None = None
    target: str | None = None
    group_pattern: str | None = None
    board: str | None = None
    ppk2: str | None = None
    ppk2_mode: Literal["source", "ampere"] | None = None
    millivolts: int | None = None
    firmware: Path | None = None
    engine: Literal["compiled", "tflm", "prefer_tflm"] = "compiled"
    start_from: Path | None = Field(default=None, validation_alias=AliasChoices("from", "start_from"))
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

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        named = (("task", self.task, TASKS), ("kind", self.kind, KINDS), ("scheme", self.evolution.scheme, STRATEGIES))
        for setting, name, table in named:
            if name is not None and name not in table:
                raise ValueError(f"{setting} must be one of {', '.join(table)}, and is {name!r}")
        self.limits.require_listener(self.detect is not None)
        if self.detect is None and self.false_alarms_per_hour:
            raise ValueError("--false-alarms-per-hour is for a detector, which --detect asks for")
        if self.detect and self.task not in (None, Detect.name):
            raise ValueError(f"--detect asks for a detector, and --task for {self.task}")
        if self.target and self.task not in (None, Regress.name):
            raise ValueError(
                f"--target asks for a number, and --task for {self.task}; --label names a column of classes"
            )
        if self.space:
            builders = [builder for kind in KINDS.values() for builder in kind.front_ends]
            builders += [builder for kind in KINDS.values() if kind.medium for builder in kind.medium.front_ends]
            self.space.check({builder.__name__: builder for builder in builders})
        return self

    @property
    def data_options(self) -> DataOptions:
        return DataOptions(
            task=self.task or (Regress.name if self.target else None),
            classes=self.classes,
            detect=self.detect,
            false_alarms_per_hour=self.false_alarms_per_hour,
            sample_rate=self.sample_rate,
            kind=self.kind,
            window=self.window,
            columns=self.columns,
            label=self.label,
            target=self.target,
            group_pattern=self.group_pattern,
        )

    def for_task(self, task: Task) -> Settings:
        """With the task's own defaults."""
        if "finalist_share" in self.evolution.model_fields_set:
            return self
        evolution = self.evolution.model_copy(update={"finalist_share": task.finalist_share})
        return self.model_copy(update={"evolution": evolution})

    def plan(self, dataset: Dataset, default_minutes: float) -> Plan:
        candidates, minutes = self.candidates, self.minutes
        if candidates is None and self.evolution.generations:
            candidates = self.evolution.generations * self.evolution.population
        if candidates is None and minutes is None:
            minutes = default_minutes
        task = TASKS[dataset.task]
        given = self.training.model_dump(exclude_unset=True)
        recipe = self.training.model_copy(update=task.recipe_defaults(dataset) | given)
        return Plan(
            pool=self._pool_for(dataset),
            lengths=task.lengths(dataset, recipe),
            limits=self.limits,
            fitness=self.fitness.within(self.limits),
            evolution=self.evolution,
            recipe=recipe,
            seed=self.seed,
            budget_s=None if minutes is None else 60 * minutes,
            max_candidates=candidates,
            traits=partial(task.traits, dataset=dataset),
        )

    def _pool_for(self, dataset: Dataset) -> GenePool:
        task, kind = TASKS[dataset.task], KINDS[dataset.form.kind]
        pool = self.space or task.adapted(read_pool(task.default_space(dataset)), dataset)
        if self.pool:
            pool = pool.model_copy(update={"rules": pool.rules | {START: [PAPER_POOLS[self.pool]]}})
        task.require_suitable(pool, dataset)
        return pool.narrowed(lambda setting, values: kind.useful_values(setting, values, dataset))


def read_pool(path: Path) -> GenePool:
    return checked(GenePool, _read_toml(path))


def load_settings(config: Path | None, options: Mapping[str, Any]) -> Settings:
    """`options` override the file, unless they are None. Limits may stand among them."""
    values = _read_toml(config) if config else {}
    if isinstance(values.get("space"), str) and config:
        values["space"] = _read_toml(config.parent / values["space"])
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(given.get("space"), str | Path):
        values["space"] = _read_toml(Path(given.pop("space")))
    limits = {name: given.pop(name) for name in Limits.model_fields if name in given}
    values = _merged(values, given)
    if limits:
        values = _merged(values, {"limits": limits})
    if values.get("preset") == "paper":
        preset = _read_toml(PRESETS / "paper.toml")
        values = _merged(preset, values) | {"space": values.get("space", preset["space"])}
    elif "pool" in values:
        raise InputError("pool chooses between the two pools of the paper preset, which is not selected")
    return checked(Settings, values)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables are changed key by key."""
    merged = base | changes
    for name, table in changes.items():
        if isinstance(table, dict) and isinstance(base.get(name), dict):
            merged[name] = base[name] | table
    return merged


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_CONFIG_BYTES >> 20} MB")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error
