"""Packs inputs and taps two to a word in RAM, for the fields of fields.py."""

import numpy as np

from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, Routine, Value, address, op
from codegen.thumb.packed import Line, PackedFilter, PixelPair, TapPair

SOURCE, NEXT_WORD, ZERO_POINT = "r0", "[r1], #4", "r12"
ROUND_WORDS = 8  # of inputs
ROUND_TAPS = 24  # of a filter

Tap = tuple[int, int, int]  # a filter of the block, a unit, and a tap


def first_pixel(packed: PackedFilter, line: Line) -> int:
    pixels = (pixel for phase in packed.pixel_pairs(line) for pair in phase for pixel in pair)
    return min((pixel for pixel in pixels if pixel is not None), default=0)


def input_packer(packed: PackedFilter, line: Line, channels: int, zero_point: int) -> Routine:
    """Makes the units of one row of the input, for one line. Its source is the line's `first_pixel`."""
    routine = Routine("pack_inputs", ["const int8_t *source", "int32_t *target"])
    routine.set(ZERO_POINT, zero_point)
    with routine.repeat(channels, "r2"):
        packer = RowPacker(routine, packed, channels, first_pixel(packed, line))
        packer.pack(line)
        packer.leave_source(1)
    return routine


class RowPacker:
    """Packs one channel of a row, whose pixel `origin` is at the source. It leaves r2 alone."""

    def __init__(self, routine: Routine, packed: PackedFilter, pixel_bytes: int, origin: int) -> None:
        self.routine, self._packed, self._pixel_bytes = routine, packed, pixel_bytes
        self._pixel = self._origin = origin  # where the source points

    def pack(self, line: Line) -> None:
        pair_pixels = 2 * self._packed.output_step * self._packed.columns.stride
        size = max(1, min(ROUND_WORDS, MAX_OFFSET_BYTES // (pair_pixels * self._pixel_bytes)))
        for pairs in self._packed.pixel_pairs(line):
            whole = [index for index, pair in enumerate(pairs) if None not in pair]
            rounds = len(whole) // size if len(whole) >= 2 * size else 0
            if rounds:
                self._straight(pairs[: whole[0]], size)
                self._looped(pairs[whole[0] :][:size], rounds, pair_pixels * size)
            self._straight(pairs[whole[0] + rounds * size :] if rounds else pairs, size)

    def leave_source(self, offset_bytes: int) -> None:
        """Moves it so far beyond the origin."""
        self.routine.advance(SOURCE, (self._origin - self._pixel) * self._pixel_bytes + offset_bytes)

    def _straight(self, pairs: list[PixelPair], size: int) -> None:
        for start in range(0, len(pairs), size):
            self._reach(pairs[start : start + size])
            self._pack(pairs[start : start + size])

    def _looped(self, pairs: list[PixelPair], rounds: int, round_pixels: int) -> None:
        self._reach(pairs)
        with self.routine.repeat(rounds, "r3"):
            self._pack(pairs)
            self.routine.advance(SOURCE, round_pixels * self._pixel_bytes)
        self._pixel += rounds * round_pixels

    def _reach(self, pairs: list[PixelPair]) -> None:
        pixels = [pixel for pair in pairs for pixel in pair if pixel is not None]
        if pixels and not all(0 <= (pixel - self._pixel) * self._pixel_bytes <= MAX_OFFSET_BYTES for pixel in pixels):
            self.routine.advance(SOURCE, (pixels[0] - self._pixel) * self._pixel_bytes)
            self._pixel = pixels[0]

    def _pack(self, pairs: list[PixelPair]) -> None:
        operations = []
        for pair in pairs:
            parts = [
                ZERO_POINT
                if pixel is None
                else Value(address(SOURCE, (pixel - self._pixel) * self._pixel_bytes), "ldrsb")
                for pixel in pair
            ]
            text = f"add lr, {{0}}, {{1}}, lsl #{self._packed.fields.bits}; str lr, {NEXT_WORD}"
            operations.append(op(text, *parts))
        self.routine.schedule(operations, REGISTERS[4:12])


class WeightPacker:
    """In flash a tap is a byte. In RAM a block has its words by unit, pair of taps and filter, then its parameters."""

    def __init__(self, weights: np.ndarray, tap_pairs: list[TapPair], field_bits: int, parameters: np.ndarray) -> None:
        """`weights` is blocks by filters by units by taps, and `parameters` has a row of words for each block."""
        self._weights, self._tap_pairs, self._field_bits, self._parameters = weights, tap_pairs, field_bits, parameters
        _, self._filters, units, taps = weights.shape
        most = max(1, ROUND_TAPS // (2 * taps)) * 2  # even, so that a round reads whole words
        self._round_units = min(range(most, most // 2, -2), key=lambda size: units % size)
        self._rounds, self._last_units = divmod(units, self._round_units)

    @classmethod
    def of(cls, packed: PackedFilter) -> WeightPacker:
        parameters = packed.rescaler.table[packed.members].reshape(len(packed.members), -1)
        return cls(packed.weights[packed.members], packed.tap_pairs, packed.fields.bits, parameters)

    def _words(self, units: int) -> list[tuple[Tap | None, Tap]]:
        """The high and the low tap of each."""
        return [
            (None if high is None else (channel, unit, high), (channel, unit, low))
            for unit in range(units)
            for low, high in self._tap_pairs
            for channel in range(self._filters)
        ]

    def _bytes(self, units: int) -> list[Tap]:
        """A high tap is quickest to take from the top of a word."""
        words = self._words(units)
        taps, highs = [tap for word in words for tap in word if tap], {high for high, _ in words}
        taps += taps[-1:] * (-len(taps) % 4)
        return [tap for start in range(0, len(taps), 4) for tap in sorted(taps[start:][:4], key=highs.__contains__)]

    def stream(self) -> np.ndarray:
        """A row of words for each block."""
        size = self._round_units
        one_round, last = (np.array(self._bytes(units), int).reshape(-1, 3) for units in (size, self._last_units))
        shifts = np.outer(np.arange(self._rounds + 1), [0, size, 0])
        channels, units, taps = np.vstack([*(one_round + shifts[:-1, None]), last + shifts[-1]]).T
        content = np.ascontiguousarray(self._weights[:, channels, units, taps])
        return np.hstack([content.view(np.int32), self._parameters])

    def routine(self) -> Routine:
        routine = Routine("pack_weights", ["const int32_t *source", "int32_t *target"])
        routine.set("r12", -1 << self._field_bits)
        if self._rounds:
            with routine.repeat(self._rounds, "r2"):
                routine.schedule(self._operations(self._round_units), REGISTERS[4:10])
                routine.advance(SOURCE, len(self._bytes(self._round_units)))
        operations = self._operations(self._last_units)
        source = len(self._bytes(self._last_units))
        for offset in range(0, self._parameters[0].nbytes, 4):
            word = Value(address(SOURCE, source + offset))
            operations.append(op(f"str {{0}}, {NEXT_WORD}", word))
        routine.schedule(operations, REGISTERS[4:10])
        return routine

    def _operations(self, units: int) -> list[Operation]:
        places, bits, operations = self._bytes(units), self._field_bits, []

        def find(tap: Tap) -> tuple[Value, int]:
            word, byte = divmod(places.index(tap), 4)
            return Value(address(SOURCE, 4 * word)), 8 * byte

        for high, low in self._words(units):
            word, rotation = find(low)
            if high is None:
                operations.append(op(f"sxtb r3, {{0}}, ror #{rotation}", word))
            else:
                other, place = find(high)
                text = f"sxtb r3, {{0}}, ror #{place}; lsls r3, r3, #{bits}"
                operations.append(op(f"and r3, r12, {{0}}, asr #{24 - bits}" if place == 24 else text, other))
                operations.append(op(f"sxtab r3, r3, {{0}}, ror #{rotation}", word))
            operations.append(op(f"str r3, {NEXT_WORD}"))
        return operations
