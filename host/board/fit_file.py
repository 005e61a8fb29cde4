"""The file in which `doctor --compare` keeps a board's fitted numbers, for `--board virtual:FILE`."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from host.board.specs import BoardSpec, board_spec
from host.records.errors import InputError

MAX_FILE_BYTES = 1 << 20
CacheBytes = Literal[512, 1024, 2048, 4096, 8192, 16384]
CacheLineBytes = Literal[8, 16, 32]


class Fit(BaseModel):
    """Replaces these fields of a board's `Simulation`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    cache_bytes: CacheBytes
    cache_line_bytes: CacheLineBytes
    cache_miss_wait_cycles: float = Field(ge=0, le=100)
    flash_read_wait_cycles: float = Field(ge=0, le=100)
    branch_refill_cycles: float = Field(ge=0, le=100)
    active_ma: float = Field(gt=0, le=50)
    asleep_ma: float = Field(gt=0, le=50)

    def applied_to(self, board: BoardSpec) -> BoardSpec:
        return replace(board, simulation=replace(board.simulated_chip(), **self.model_dump()))


class ProbeResult(BaseModel):
    name: str
    board_cycles: int
    simulated_cycles: int
    fitted_cycles: int


class FitFile(BaseModel):
    format: Literal[1] = 1
    board: str
    origin: Literal["measured", "simulated"]  # of `board_cycles`
    millivolts: int | None  # None without a PPK2; the currents are then not fitted
    fit: Fit
    probes: list[ProbeResult]


def fitted_board(path: Path) -> BoardSpec:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES)
    try:
        stored = FitFile.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its content"
        raise InputError(f"{path} is not a file of `doctor --compare`: {place}: {first['msg']}") from None
    return stored.fit.applied_to(board_spec(stored.board))
