"""Opens a board by name. Everything above this module treats all boards alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from host.board.client import Runner
from host.board.specs import REFERENCE_BOARD, BoardSpec, board_spec
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import VirtualProfilerPort
from host.errors import InputError
from host.power.kit import PowerKit


@dataclass(frozen=True)
class Board:
    kind: str
    spec: BoardSpec
    runner: Runner
    kit: PowerKit | None
    simulated: bool

    @property
    def description(self) -> str:
        return f"{self.spec.title} ({self.kind}), so figures are {'simulated' if self.simulated else 'measured'}"


@dataclass(frozen=True)
class BoardChoice:
    board: str = "auto"


@contextmanager
def open_board(choice: BoardChoice) -> Iterator[Board]:
    if choice.board not in ("auto", "virtual"):
        raise InputError(f"unknown board {choice.board!r}")
    spec = board_spec(REFERENCE_BOARD)
    machine = VirtualMachine(spec)
    kit = PowerKit(VirtualProfilerPort(machine))
    kit.power_on("source", spec.default_millivolts)
    yield Board("virtual", spec, Runner(machine), kit, simulated=True)
