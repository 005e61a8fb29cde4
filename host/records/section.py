"""Validated settings."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from host.records.errors import InputError


class Section(BaseModel):
    """A part of the settings, in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Checked = TypeVar("Checked", bound=Section)


def checked(section: type[Checked], values: Mapping[str, Any]) -> Checked:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc']))}: {'no such setting' if e['type'] == 'extra_forbidden' else e['msg']}"
            for e in error.errors()
        )
        raise InputError("; ".join(problems)) from error
