"""The runner's commands as methods, with retries."""

import secrets
import zlib
from dataclasses import dataclass
from typing import Any

import cbor2

from codegen.graph import ModelError
from codegen.memory_plan import align
from host.board import protocol
from host.board.protocol import MAX_CHUNK_BYTES, MAX_COUNTS, Command, Link, RestartCause, Status
from host.records.errors import HardwareError

REPLY_TIMEOUT_S = 1.0  # covers a page erase and a full frame
LOAD_TIMEOUT_S = 6.0
INFERENCE_TIMEOUT_MS = 25_000  # the cycle counter wraps after 33 s at 128 MHz
MAX_SILENCES = 3
MAX_ATTEMPTS = 12
MODEL_PROBLEMS = {
    Status.TOO_LARGE: "the model is too large for the board's store",
    Status.OUT_OF_RAM: "the model needs more RAM than the board has",
    Status.BAD_MODEL: "the engine refused the model",
}
MODEL_FAILURES = {
    RestartCause.FAULT: "the model faulted, and the runner restarted",
    RestartCause.TIMEOUT: "the model did not finish in time, and the runner restarted",
}


class ModelLostError(HardwareError):
    """The board was reset, or its copy of the model is bad. Uploading again may help."""


class WrongFirmwareError(HardwareError):
    """A runner answers, but its firmware has to be built again."""


@dataclass(frozen=True)
class Identity:
    board: str
    clock_hz: int
    store_bytes: int
    arena_bytes: int
    engines: dict[str, list[str]]  # with the operators of each, where the firmware decides them


@dataclass(frozen=True)
class LoadedModel:
    arena_bytes: int
    layers: int


@dataclass(frozen=True)
class RunResult:
    stack_bytes: int
    window_cycles: list[int]


class Runner:
    def __init__(self, link: Link) -> None:
        self.link = link
        self._frames = protocol.FrameReader()
        # Leftovers from an earlier process must not pass for replies. The size on the wire stays the same.
        self._sequence = 2**30 + secrets.randbits(29)
        board, clock_hz, store_bytes, arena_bytes, *engines = self.request(Command.HELLO)
        operators = {name: listed.split() for name, listed in zip(engines[::2], engines[1::2], strict=True)}
        self.identity = Identity(board, clock_hz, store_bytes, arena_bytes, operators)

    def upload(self, model: bytes, *, in_ram: bool = False) -> None:
        padded = model.ljust(align(len(model), protocol.STORE_ALIGNMENT_BYTES), b"\0")
        self.request(Command.BEGIN, len(padded), zlib.crc32(padded), int(in_ram))
        for offset, chunk in _chunks(padded):
            self.request(Command.CHUNK, offset, chunk)

    def load(self, engine: str) -> LoadedModel:
        """Prepares the uploaded model, with a fresh state."""
        engine_index = list(self.identity.engines).index(engine)
        arena_bytes, layers = self.request(Command.LOAD, engine_index, timeout_s=LOAD_TIMEOUT_S)
        return LoadedModel(arena_bytes, layers)

    def write_input(self, index: int, content: bytes) -> None:
        for offset, chunk in _chunks(content):
            self.request(Command.WRITE_INPUT, index, offset, chunk)

    def read_output(self, index: int, size_bytes: int) -> bytes:
        return b"".join(self.request(Command.READ_OUTPUT, index, at, size)[0] for at, size in _spans(size_bytes))

    def read_arena(self, offset: int, size_bytes: int) -> bytes:
        return b"".join(self.request(Command.READ_ARENA, offset + at, size)[0] for at, size in _spans(size_bytes))

    def run(
        self, windows: int = 1, repeats: int = 1, gap_ms: int = 0, timeout_ms: int = INFERENCE_TIMEOUT_MS
    ) -> RunResult:
        """Each window is `repeats` inferences with the marker high, and may take `timeout_ms`."""
        timeout_s = REPLY_TIMEOUT_S + (windows * (timeout_ms + gap_ms) + gap_ms) / 1000
        stack_bytes, *cycles = self.request(Command.RUN, windows, repeats, gap_ms, timeout_ms, timeout_s=timeout_s)
        return RunResult(stack_bytes, cycles)

    def profile(self, layers: range, timeout_ms: int = INFERENCE_TIMEOUT_MS) -> list[int]:
        timeout_s = REPLY_TIMEOUT_S + timeout_ms / 1000
        cycles = []
        for first in layers[::MAX_COUNTS]:
            count = min(MAX_COUNTS, layers.stop - first)
            cycles += self.request(Command.PROFILE, first, count, timeout_ms, timeout_s=timeout_s)
        return cycles

    def request(self, command: Command, *arguments: int | bytes, timeout_s: float = REPLY_TIMEOUT_S) -> list[Any]:
        self._sequence += 1
        frame = protocol.frame(cbor2.dumps([protocol.PROTOCOL_VERSION, self._sequence, command, *arguments]))
        silences = 0
        for _ in range(MAX_ATTEMPTS):
            self.link.write(frame)
            status, fields = self._await_reply(command, timeout_s)
            if status is Status.OK:
                return fields
            if status not in (None, Status.BAD_FRAME):
                raise _refusal(command, status, " ".join(fields[0].decode(errors="replace").split()))
            if status is None:
                silences += 1
            if silences == MAX_SILENCES:
                raise HardwareError("the runner does not answer")
            # A probe that overwrites a long packet's delimiters causes silence, not an error reply.
            if len(frame) > protocol.SAFE_PACKET_BYTES:
                self.link.slow_down()
        raise HardwareError("the link to the runner keeps damaging frames")

    def _await_reply(self, command: Command, timeout_s: float) -> tuple[Status | None, list[Any]]:
        deadline_s = self.link.clock_s() + timeout_s
        damaged = False
        # Damage may be mere noise with the reply still to come, and a running model hears nothing anyway.
        while received := self.link.read(timeout_s / 20 if damaged else timeout_s):
            for message in self._frames.feed(received):
                if message is None:
                    damaged = True
                    continue
                version, sequence, status, *fields = message
                if version != protocol.PROTOCOL_VERSION:
                    raise WrongFirmwareError(
                        f"the firmware speaks protocol {version}, and this evoboard {protocol.PROTOCOL_VERSION}; "
                        "run `west build && west flash` from this version"
                    )
                if sequence == self._sequence:
                    return Status(status), fields
                if status == Status.RESTARTED and command is not Command.HELLO:
                    raise _restart(command, fields[0])
                damaged |= status in (Status.BAD_FRAME, Status.RESTARTED)
            if self.link.clock_s() > deadline_s:
                break
        return (Status.BAD_FRAME if damaged else None), []


def _spans(size_bytes: int) -> list[tuple[int, int]]:
    """The offset and size of each piece that fits a frame."""
    return [(offset, min(MAX_CHUNK_BYTES, size_bytes - offset)) for offset in range(0, size_bytes, MAX_CHUNK_BYTES)]


def _chunks(content: bytes) -> list[tuple[int, bytes]]:
    return [(offset, content[offset : offset + size]) for offset, size in _spans(len(content))]


def _restart(command: Command, cause: RestartCause) -> Exception:
    if cause in MODEL_FAILURES and command in (Command.LOAD, Command.RUN, Command.PROFILE):
        return ModelError(MODEL_FAILURES[cause])
    return ModelLostError("the board was reset")


def _refusal(command: Command, status: Status, explanation: str) -> Exception:
    if status in MODEL_PROBLEMS:
        return ModelError(MODEL_PROBLEMS[status] + (f": {explanation}" if explanation else ""))
    if status in (Status.NO_MODEL, Status.BAD_CHECKSUM):
        return ModelLostError(f"the board lost the model ({status.name})")
    if status is Status.DRIVER_FAILED:
        return WrongFirmwareError(
            f"the firmware failed at {explanation}; check the board's board.conf and board.overlay"
        )
    return HardwareError(f"the runner refused {command.name}: {status.name}")
