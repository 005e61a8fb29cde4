"""Opens a board by name. Everything above this module treats all boards alike."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from host.board import discovery, hardware
from host.board.choice import UNLIMITED, BoardChoice
from host.board.client import Runner, WrongFirmwareError
from host.board.renode.emulator import start_renode
from host.board.specs import REFERENCE_BOARD, BoardSpec, board_spec, board_specs
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.profiler import VirtualProfilerPort
from host.power.kit import PowerKit
from host.records.errors import InputError

FITTED_PREFIX = "virtual:"  # followed by a file of `doctor --compare`
EXPLANATIONS = {
    "virtual": "virtual; figures are simulated",
    "renode": "in Renode; figures are simulated, and count instructions, not cycles or time",
}


@dataclass(frozen=True)
class Board:
    kind: str  # "virtual", "renode" or "silicon"
    spec: BoardSpec
    runner: Runner
    kit: PowerKit | None
    port: str | None = None
    fit_file: Path | None = None
    pinned_choice: BoardChoice | None = None  # finds the same board and PPK2 again, on whichever ports

    @property
    def simulated(self) -> bool:
        return self.kind != "silicon"

    @property
    def description(self) -> str:
        explanation = EXPLANATIONS.get(self.kind, f"at {self.port}; figures are measured")
        power = f"{self.kit.millivolts} mV" if self.kit else "no PPK2, so no energy"
        title = f"{self.spec.title} as fitted in {self.fit_file}" if self.fit_file else self.spec.title
        return f"{title}, {explanation} ({power})"


@contextmanager
def open_board(choice: BoardChoice) -> Iterator[Board]:
    attached = discovery.board_ports() if choice.board == "auto" else []
    is_simulated = choice.board.startswith(FITTED_PREFIX) or (
        choice.board in ("auto", UNLIMITED, *EXPLANATIONS) and not attached
    )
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
    if choice.board.startswith(FITTED_PREFIX):
        from host.board.fit_file import fitted_board  # pydantic is slow to import

        fit_file = Path(choice.board.removeprefix(FITTED_PREFIX)).expanduser()
        spec = fitted_board(fit_file)
    else:
        fit_file = None
        spec = board_spec(REFERENCE_BOARD)
    if choice.board == UNLIMITED:
        spec = spec.without_memory_limits()
    millivolts = hardware.safe_millivolts(choice.millivolts, [spec])
    machine = VirtualMachine(spec)
    kit = None
    if choice.ppk2 != "none":
        kit = PowerKit(VirtualProfilerPort(machine))
        kit.power_on(choice.ppk2_mode, millivolts)
    return Board("virtual", spec, Runner(machine), kit, fit_file=fit_file)


def _silicon(stack: ExitStack, choice: BoardChoice, attached: list[discovery.UsbPort]) -> Board:
    ports = attached or discovery.await_ports(discovery.board_ports, choice.board)
    devices = [port.device for port in ports] or [hardware.unlisted_device(choice.board, discovery.board_ports())]
    boards = discovery.boards_behind(ports)
    millivolts = hardware.safe_millivolts(choice.millivolts, boards)
    kit, kit_name = None, "none"
    if connected := hardware.connect_kit(stack, choice.ppk2, choice.ppk2_mode, millivolts):
        kit_device, kit = connected
        kit_name = discovery.lasting_name(kit_device)
    port, runner = hardware.connect_runner(stack, devices, boards)
    pinned = replace(choice, board=discovery.lasting_name(port), ppk2=kit_name, millivolts=millivolts)
    return Board("silicon", _spec_of(runner), runner, kit, port=port, pinned_choice=pinned)


def _spec_of(runner: Runner) -> BoardSpec:
    if spec := board_specs().get(runner.identity.board):
        return spec
    raise WrongFirmwareError(
        f"the firmware was built for {runner.identity.board!r}, which this evoboard's boards/ lacks"
    )
