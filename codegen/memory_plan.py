"""Places buffers in one arena, knowing only their sizes, lifetimes and permitted overlaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

ALIGNMENT_BYTES = 4


def align(size_bytes: int, alignment_bytes: int = ALIGNMENT_BYTES) -> int:
    return -(-size_bytes // alignment_bytes) * alignment_bytes


@dataclass(frozen=True)
class Overlap:
    """A kernel's promise that its output may overwrite an input that nothing else needs."""

    lead_bytes: int = 0  # the output starts at least this far below the input
    exactly: bool = False  # and no further below


@dataclass(eq=False)
class Buffer:
    size_bytes: int
    first_step: int
    last_step: int
    may_overwrite: dict[Buffer, Overlap] = field(default_factory=dict)


def plan_memory(buffers: Sequence[Buffer]) -> dict[Buffer, int]:
    """First fit in a few orders; the smallest arena wins."""
    rivals: dict[Buffer, list[Buffer]] = {buffer: [] for buffer in buffers}
    by_birth = sorted(buffers, key=lambda buffer: buffer.first_step)
    alive: list[Buffer] = []
    for buffer in by_birth:
        alive = [other for other in alive if other.last_step >= buffer.first_step]
        for other in alive:
            rivals[buffer].append(other)
            rivals[other].append(buffer)
        alive.append(buffer)
    latest_first = by_birth[::-1]
    orders = (
        sorted(latest_first, key=lambda buffer: -buffer.size_bytes),
        sorted(latest_first, key=lambda buffer: -buffer.size_bytes.bit_length()),
        sorted(latest_first, key=lambda buffer: buffer.first_step == buffer.last_step),
        sorted(by_birth, key=lambda buffer: -buffer.size_bytes),
    )
    return min((_first_fit(order, rivals) for order in orders), key=arena_bytes)


def arena_bytes(offsets: dict[Buffer, int]) -> int:
    return max(offset + align(buffer.size_bytes) for buffer, offset in offsets.items())


def largest_gap(offsets: dict[Buffer, int], step: int, limit_bytes: int) -> tuple[int, int]:
    """The offset and size of the most room that is free during `step`."""
    gaps, reached = [], 0
    alive = [(o, o + align(b.size_bytes)) for b, o in offsets.items() if b.first_step <= step <= b.last_step]
    for start, end in sorted([*alive, (limit_bytes, limit_bytes)]):
        gaps.append((reached, start - reached))
        reached = max(reached, end)
    return max(gaps, key=lambda gap: gap[1])


def _first_fit(order: Sequence[Buffer], rivals: dict[Buffer, list[Buffer]]) -> dict[Buffer, int]:
    offsets: dict[Buffer, int] = {}
    for buffer in order:
        placed = (other for other in rivals[buffer] if other in offsets)
        offset = 0
        for low, high in sorted(span for other in placed for span in _barred(buffer, other, offsets[other])):
            if low < offset < high:
                offset = high
        offsets[buffer] = offset
    return offsets


def _barred(buffer: Buffer, other: Buffer, other_offset: int) -> Iterator[tuple[int, int]]:
    """Open intervals in which `buffer` must not start."""
    low, high = other_offset - align(buffer.size_bytes), other_offset + align(other.size_bytes)
    if overlap := buffer.may_overwrite.get(other):
        start = max(low, other_offset - align(overlap.lead_bytes))
        yield start, high
        if overlap.exactly:
            yield low, start
    elif overlap := other.may_overwrite.get(buffer):
        start = min(high, other_offset + align(overlap.lead_bytes))
        yield low, start
        if overlap.exactly:
            yield start, high
    else:
        yield low, high
