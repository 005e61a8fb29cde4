"""The messages and frames of docs/protocol.md."""

import zlib
from enum import IntEnum
from typing import Any, Protocol

import cbor2

PROTOCOL_VERSION = 1
MAX_CHUNK_BYTES = 2048
MAX_FRAME_BYTES = 2 * (MAX_CHUNK_BYTES + 68)  # with every byte escaped
SAFE_PACKET_BYTES = 63  # a J-Link with its mass storage enabled can damage USB packets that are longer
MAX_COUNTS = 64
STORE_ALIGNMENT_BYTES = 16
END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = b"\xc0", b"\xdb", b"\xdb\xdc", b"\xdb\xdd"


class Link(Protocol):
    """Moves bytes, and knows no commands."""

    def write(self, content: bytes) -> None: ...

    def read(self, timeout_s: float) -> bytes:
        """Whatever has arrived, or nothing once the time is up."""

    def clock_s(self) -> float:
        """The time in which timeouts pass. An emulated chip has its own."""

    def slow_down(self) -> None:
        """A long frame did not get through: trade speed for safety, if the link can."""

    def close(self) -> None: ...


class Command(IntEnum):
    HELLO = 0
    BEGIN = 1
    CHUNK = 2
    LOAD = 3
    WRITE_INPUT = 4
    READ_OUTPUT = 5
    RUN = 6
    PROFILE = 7
    READ_ARENA = 8


class Status(IntEnum):
    OK = 0
    BAD_FRAME = 1
    BAD_VERSION = 2
    BAD_REQUEST = 3
    NO_MODEL = 4
    TOO_LARGE = 5
    OUT_OF_RAM = 6
    BAD_CHECKSUM = 7
    BAD_MODEL = 8
    FLASH_FAILED = 9
    RESTARTED = 10
    DRIVER_FAILED = 11


class RestartCause(IntEnum):
    POWER_ON = 0
    FAULT = 1
    TIMEOUT = 2


def _checksum(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(4, "little")


def frame(message: bytes) -> bytes:
    return END + (message + _checksum(message)).replace(ESCAPE, ESCAPED_ESCAPE).replace(END, ESCAPED_END) + END


class FrameReader:
    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, received: bytes) -> list[list[Any] | None]:
        """The fields of each frame that is now complete; None for a damaged one."""
        *frames, rest = (self._unfinished + received).split(END)
        self._unfinished = rest[-MAX_FRAME_BYTES:]
        return [self._fields(content) for content in frames if content]

    @staticmethod
    def _fields(content: bytes) -> list[Any] | None:
        content = content.replace(ESCAPED_END, END).replace(ESCAPED_ESCAPE, ESCAPE)
        if content[-4:] != _checksum(content[:-4]):
            return None
        try:
            fields = cbor2.loads(content[:-4])
        except cbor2.CBORDecodeError:
            return None
        return fields if isinstance(fields, list) and len(fields) >= 3 else None
