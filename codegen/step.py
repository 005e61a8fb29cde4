"""What an operator becomes: one call of a generated C function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from codegen.graph import Operator, Shape, Tensor
from codegen.memory_plan import Overlap


class Target(Enum):
    PORTABLE = "portable"  # C for any core, and for the host
    DSP = "dsp"  # Thumb-2 with the DSP extension: Cortex-M4, M7, M33


class Control(Enum):
    """C that stands between calls. `{}` is the address of a condition, and `{work}` is a step's `cycles`."""

    LOOP = "for (;;) {{ COUNT_ROUND({work});"
    LEAVE_UNLESS = "if (!*({})) break;"
    END_LOOP = "}} /* for */"
    IF = "if (*({})) {{"
    ELSE = "}} else {{"
    END_IF = "}} /* if */"


@dataclass(frozen=True)
class Spare:
    """RAM that makes a step faster, but that it can do without. It gets `void *spare`, and SPARE_UNITS of it."""

    unit_bytes: int
    max_units: int


@dataclass(frozen=True)
class Room:
    """The RAM that a step's input, output and scratch may take together."""

    idle_bytes: int  # without making the arena larger
    most_bytes: int
    may_overlap: bool  # whether the input is free to be overwritten


@dataclass(frozen=True)
class Move:
    """A run of bytes that goes from one tensor to another."""

    source: Tensor
    target: Tensor
    size_bytes: int
    source_offset: int = 0
    target_offset: int = 0


@dataclass
class Step:
    """`body` sees each entry of `reads` and `writes` as a typed pointer of that name, and `void *scratch`."""

    body: str
    reads: dict[str, Tensor | np.ndarray]
    writes: dict[str, Tensor]
    scratch_bytes: int = 0
    spare: Spare | None = None
    overlaps: dict[Tensor, Overlap] = field(default_factory=dict)  # inputs that the output may overwrite
    definitions: list[str] = field(default_factory=list)  # C that `body` needs before it
    moves: list[Move] = field(default_factory=list)  # if they are all that it does
    control: Control | None = None  # in place of a body
    cycles: float = 0  # an estimate, where there are other ways to compare with
    faster: Callable[[Room], Step | None] | None = None

    @property
    def run_time_operands(self) -> list[Tensor]:
        return [t for t in (self.reads | self.writes).values() if isinstance(t, Tensor) and t.data is None]


@dataclass
class Alias:
    """The output is the source's bytes under another shape."""

    source: Tensor


@dataclass
class Folded:
    """The outputs are known at compile time."""

    values: list[np.ndarray]


@dataclass
class Expansion:
    """Simpler operators do the same."""

    operators: list[Operator]


Lowered = Step | Alias | Folded | Expansion


@dataclass(frozen=True)
class Place:
    """Where a run-time tensor's bytes are."""

    owner: Tensor
    offset: int = 0


@dataclass
class LoweredGraph:
    steps: list[tuple[int, Step]]  # each with its operator's index; an operator may have none, or several
    storage: dict[Tensor, Place]
    removed: dict[Tensor, Shape] = field(default_factory=dict)  # what some tensors have lost along each axis
