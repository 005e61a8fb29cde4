"""Which board and power profiler the user asked for."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

UNLIMITED = "unlimited"  # the virtual board, with memory for any model


@dataclass(frozen=True)
class BoardChoice:
    board: str = "auto"  # or "virtual", "virtual:FILE", UNLIMITED, "renode", a port, a serial number
    ppk2: str = "auto"  # or "none", a port, a serial number
    ppk2_mode: Literal["source", "ampere"] = "source"
    millivolts: int | None = None
    firmware: Path | None = None

    @classmethod
    def among(cls, values: dict[str, Any]) -> BoardChoice:
        return cls(**{field.name: values[field.name] for field in fields(cls) if values.get(field.name) is not None})
