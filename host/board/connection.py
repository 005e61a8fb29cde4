"""Opens a board by name. Everything above this module treats all boards alike."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from host.board import discovery, hardware
from host.board.choice import BoardChoice
from host.board.client import Runner, WrongFirmwareError
from host.board.renode.emulator import start_renode
from host.board.specs import REFERENCE_BOARD, BoardSpec, board_spec, board_specs
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import VirtualProfilerPort
from host.power.kit import PowerKit
from host.records.errors import InputError

EXPLANATIONS = {
    "virtual": "virtual; figures are simulated",
    "renode": "in Renode; figures are simulated, and count instructions as cycles",
}


@dataclass(frozen=True)
class Board:
    kind: str  # "virtual", "renode" or "silicon"
    spec: BoardSpec
    runner: Runner
    kit: PowerKit | None
    port: str | None = None

    @property
    def simulated(self) -> bool:
        return self.kind != "silicon"

    @property
    def description(self) -> str:
        explanation = EXPLANATIONS.get(self.kind, f"at {self.port}; figures are measured")
        power = f"{self.kit.millivolts} mV" if self.kit else "no PPK2, so no energy"
        return f"{self.spec.title}, {explanation} ({power})"


@contextmanager
def open_board(choice: BoardChoice) -> Iterator[Board]:
    attached = discovery.board_ports() if choice.board == "auto" else []
    is_simulated = choice.board in ("auto", "virtual", "renode") and not attached
    if is_simulated and choice.ppk2 not in ("auto", "none"):
        raise InputError("--ppk2 names a real PPK2, but no real board is attached or chosen")
    if choice.firmware and choice.board != "renode":
        raise InputError("--firmware is for --board renode")
    with ExitStack() as stack:
        if not is_simulated:
            yield _silicon(stack, choice, attached)
        elif choice.board == "renode":
            runner = Runner(start_renode(stack, choice.firmware))
            yield Board("renode", _spec_of(runner), runner, None)
        else:
            yield _virtual(choice)


def _virtual(choice: BoardChoice) -> Board:
    spec = board_spec(REFERENCE_BOARD)
    machine, millivolts, kit = VirtualMachine(spec), hardware.safe_millivolts(choice.millivolts, [spec]), None
    if choice.ppk2 != "none":
        kit = PowerKit(VirtualProfilerPort(machine))
        kit.power_on(choice.ppk2_mode, millivolts)
    return Board("virtual", spec, Runner(machine), kit)


def _silicon(stack: ExitStack, choice: BoardChoice, attached: list[discovery.UsbPort]) -> Board:
    devices = [port.device for port in attached] or [choice.board]
    boards = [spec for device in devices for spec in discovery.boards_behind(device)]
    millivolts = hardware.safe_millivolts(choice.millivolts, boards)
    kit = hardware.connect_kit(stack, choice.ppk2, choice.ppk2_mode, millivolts)
    port, runner = hardware.connect_runner(stack, devices, boards)
    return Board("silicon", _spec_of(runner), runner, kit, port)


def _spec_of(runner: Runner) -> BoardSpec:
    if spec := board_specs().get(runner.identity.board):
        return spec
    raise WrongFirmwareError(
        f"the firmware was built for {runner.identity.board!r}, which this evoboard's boards/ lacks"
    )
