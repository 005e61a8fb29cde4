"""How well a model does its task."""

from dataclasses import dataclass, field
from typing import Any

Figures = dict[str, Any]  # a task's own record as JSON, which only that task reads


@dataclass(frozen=True, kw_only=True)
class Score:
    """Selection goes by the quality alone, whatever the task. More is better, and 1 is perfect."""

    quality: float
    least_quality: float  # what luck alone could make of it, against another model
    figures: Figures = field(default_factory=dict)
