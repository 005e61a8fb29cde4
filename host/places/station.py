"""One board of a search, which can be connected again after it was lost."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from codegen.graph import require
from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.measuring.deployment import deploy, require_engine
from host.measuring.session import measure
from host.power.kit import Capture
from host.power.trace import trace_of
from host.records.errors import HardwareError
from host.records.measurement import Measurement


@dataclass(frozen=True)
class BoardFacts:
    model: str  # with whether it is silicon
    description: str = field(compare=False)
    millivolts: int | None  # None without a PPK2
    engine: str

    def require_same(self, now: BoardFacts) -> None:
        if now != self:
            raise HardwareError(f"what answers now is another set-up: {now.description}")


class Station:
    def __init__(self, choice: BoardChoice, engine: str) -> None:
        self._choice, self._wanted_engine, self._stack = choice, engine, ExitStack()
        self._facts = self._connect()

    def facts(self) -> BoardFacts:
        return self._facts

    def reconnect(self) -> None:
        self.close()
        self._facts.require_same(self._connect())

    def measure(self, content: bytes, thorough: bool) -> Measurement:
        captures: list[Capture] = []
        board = self._board
        model = deploy(content, self._facts.engine, board.runner.identity)
        result = measure(board, model, thorough=thorough, on_capture=captures.append)
        require(result.matches_reference is not False, f"its outputs on the board differ from {result.reference}")
        if thorough and board.kit:
            return replace(result, trace=trace_of(captures[-1], board.kit, result.latency_ms))
        return result

    def close(self) -> None:
        with suppress(OSError, HardwareError):
            self._stack.close()

    def _connect(self) -> BoardFacts:
        with ExitStack() as stack:
            board = self._board = stack.enter_context(open_board(self._choice))
            engine, identity = self._wanted_engine, board.runner.identity
            if engine == "prefer_tflm":
                engine = "tflm" if "tflm" in identity.engines else "compiled"
            require_engine(engine, identity)
            self._stack = stack.pop_all()
        self._choice = board.pinned_choice or self._choice
        return BoardFacts(
            f"{board.spec.name} ({board.kind})", board.description, board.kit.millivolts if board.kit else None, engine
        )
