"""Validated settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from host.records.errors import InputError


class Section(BaseModel):
    """A part of the settings, in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def checked[Checked: Section](section: type[Checked], values: Mapping[str, Any]) -> Checked:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        raise InputError("; ".join(map(_in_words, error.errors()))) from error


def _in_words(problem: ErrorDetails) -> str:
    message = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    message = message.removeprefix("Value error, ")
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {message}" if place else message
