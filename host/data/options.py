"""How data is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from host.data.dataset import Form, Kind


@dataclass(frozen=True)
class DataOptions:
    classes: Sequence[str] | None = None
    kind: Kind | None = None
    window: int | None = None  # rows
    columns: Sequence[str] | None = None
    group_pattern: str | None = None
    model_form: Form | None = None  # to score a model: what it takes. Some of its classes may then be absent
