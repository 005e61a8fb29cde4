"""The checks behind `doctor`, from the compiler to the marker wire."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Literal

from codegen.graph import ModelError, require
from codegen.toolchain import ToolchainError
from host.board import discovery
from host.board.choice import BoardChoice
from host.board.connection import Board, open_board
from host.diagnosis.tools import tools_of_this_system
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.measuring.untrained import reference_model
from host.records.errors import HardwareError, InputError
from host.records.measurement import Measurement

FAILURES = (HardwareError, InputError, ModelError, ToolchainError, OSError)


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["ok", "absent", "failed"]
    detail: str


MISSING_PACKAGES = (
    Finding("tensorflow", "failed", "`evolve` cannot train without it; install evoboard again"),
    Finding("tflite_micro", "absent", "`bench` checks outputs against evoboard's portable C instead"),
)


def check_everything(choice: BoardChoice) -> list[Finding]:
    findings = []

    def check(name: str, attempt: Callable[[], str]) -> bool:
        try:
            findings.append(Finding(name, "ok", attempt()))
        except FAILURES as error:
            findings.append(Finding(name, "failed", str(error)))
        return findings[-1].state == "ok"

    for missing in MISSING_PACKAGES:
        findings.append(Finding(missing.name, "ok", "installed") if find_spec(missing.name) else missing)
    for tool in tools_of_this_system():
        path = tool.find()
        findings.append(Finding(tool.name, "ok", path) if path else Finding(tool.name, "absent", tool.advice))
    check("compiler and virtual board", _check_virtual_board)
    if choice.board == "auto" and not discovery.board_ports():
        advice = "none on USB, so commands use the virtual one; connect the debug probe's socket, and switch it on"
        findings.append(Finding("board", "absent", advice))
        if kits := discovery.ppk2_ports():
            findings.append(Finding("PPK2", "ok", f"at {', '.join(map(str, kits))}"))
        else:
            findings.append(Finding("PPK2", "absent", "none on USB"))
        return findings

    with ExitStack() as stack:
        name = "board, firmware and supply"
        try:
            board = stack.enter_context(open_board(choice))
        except FAILURES as error:
            return [*findings, Finding(name, "failed", str(error))]
        findings.append(Finding(name, "ok", board.description))
        unwatched = replace(board, kit=None)
        engines = board.runner.identity.engines
        works = {engine: check(f"{engine} engine", partial(_check_engine, unwatched, engine)) for engine in engines}
        if board.kit is None:
            findings.append(Finding("PPK2", "absent", "energy is not measured; docs/hardware.md shows the wiring"))
        elif works["compiled"]:
            check("marker wire and current", partial(_check_wiring, board))
    return findings


def _probe(board: Board, engine: str) -> Measurement:
    return measure(board, deploy(reference_model(), engine, board.runner.identity))


def _check_engine(board: Board, engine: str) -> str:
    result = _probe(board, engine)
    require(result.matches_reference, "a test model gives wrong outputs; build and flash the runner again")
    if board.kind == "renode":
        return f"a test model is exact, in {result.cycles:,} instructions"
    return f"a test model is exact, in {result.latency_ms:.2f} ms {result.origin}"


def _check_virtual_board() -> str:
    with open_board(BoardChoice("virtual")) as board:
        return _check_engine(board, "compiled")


def _check_wiring(board: Board) -> str:
    try:
        result = _probe(board, "compiled")
    except HardwareError as error:
        if board.spec.supply_wiring in str(error):
            raise
        raise HardwareError(f"{error}. The supply: {board.spec.supply_wiring}") from error
    assert board.kit and result.energy_mj is not None and result.idle_current_ma is not None
    running_ma = 1e6 * result.energy_mj / result.latency_ms / board.kit.millivolts
    return f"{running_ma:.2f} mA running and {result.idle_current_ma:.3f} mA idle, {result.origin}"
