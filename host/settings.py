"""A search's settings, from a TOML file and the command line."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from host.errors import InputError
from host.evolution.objective import Fitness, Limits, Section
from host.space.pool import DEFAULT_POOL, GenePool


class Settings(Section):
    classes: list[str] | None = None
    board: str | None = None
    ppk2: str | None = None
    ppk2_mode: Literal["source", "ampere"] | None = None
    millivolts: int | None = None
    firmware: Path | None = None
    engine: Literal["compiled", "tflm"] = "compiled"
    minutes: PositiveFloat | None = None
    candidates: PositiveInt | None = None
    seed: NonNegativeInt = 0
    workers: PositiveInt | None = None
    limits: Limits = Limits()
    fitness: Fitness = Fitness()
    space: GenePool


def load_settings(config: Path | None, options: dict[str, Any]) -> Settings:
    """Of `options`, those that name a setting and are not None override the file."""
    values = {"space": _read_toml(DEFAULT_POOL)} | (_read_toml(config) if config else {})
    if isinstance(values["space"], str) and config:
        values["space"] = _read_toml(config.parent / values["space"])
    given = {name: value for name, value in options.items() if value is not None}
    values |= {name: value for name, value in given.items() if name in Settings.model_fields}
    if isinstance(limits := values.setdefault("limits", {}), dict):
        limits |= {name: value for name, value in given.items() if name in Limits.model_fields}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc']))}: {'no such setting' if e['type'] == 'extra_forbidden' else e['msg']}"
            for e in error.errors()
        )
        raise InputError("; ".join(problems)) from error


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error
