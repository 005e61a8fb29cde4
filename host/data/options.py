"""How data is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from host.data.dataset import Form


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    task: str | None = None
    classes: Sequence[str] | None = None
    detect: Sequence[str] | None = None
    false_alarms_per_hour: float | None = None
    sample_rate: int | None = None
    kind: str | None = None
    window: int | None = None  # rows
    columns: Sequence[str] | None = None
    label: str | None = None  # the column of classes
    target: str | None = None  # the column of numbers to predict
    group_pattern: str | None = None
    model_form: Form | None = None  # to score a model: what it takes. Some of its classes may then be absent

    @property
    def wanted_kind(self) -> str | None:
        return self.model_form.kind if self.model_form else self.kind
