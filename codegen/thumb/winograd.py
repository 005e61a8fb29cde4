"""Winograd's method for int8 3x3 convolutions: as few as 36 products for 16 outputs, where the direct way takes 144.

A *tile* is two or four outputs each way. The inputs that it reads, and each filter, become a 16-bit value for each
*position*. Their products are summed over the channels, and the sums of all positions give the outputs. Sums may wrap
around, and the method's divisions are left to the last step, so all of it is exact.

A word holds a *pair* of channels. A *group* is the tiles, and a *block* the filters, that are multiplied together.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, Routine, Value, address, advancing, op
from codegen.thumb.rescaler import Rescaler
from codegen.thumb.winograd_rules import TAPS, Rule, among, results

BLOCK_CHANNELS = 2
INPUT_OFFSET = 128  # makes inputs unsigned, so that plain additions and shifts work on both halves of a word
HALF_OFFSET = 0x8000  # keeps a negative low half from borrowing from the high one
STRAIGHT_PAIRS, ROUND_PAIRS = 16, 8  # what fits the instruction cache
ROW_ORDER = (0, 2, 1)  # in which the rules first read a filter's rows


@dataclass(frozen=True)
class Winograd:
    """A group's inputs are stored by position, pair and tile, and a block's filters by position, pair and filter."""

    rows: Rule
    columns: Rule
    input_channels: int
    group_tiles: int

    @property
    def positions(self) -> int:
        return self.rows.positions * self.columns.positions

    @property
    def pairs(self) -> int:
        return 2 * self.input_words

    @property
    def input_words(self) -> int:
        """Of one pixel."""
        return -(-self.input_channels // 4)

    @property
    def position_bytes(self) -> int:
        """Of a group's inputs."""
        return 4 * self.pairs * self.group_tiles

    @property
    def position_sums(self) -> int:
        return BLOCK_CHANNELS * self.group_tiles

    @property
    def is_in_reach(self) -> bool:
        return (self.columns.positions - 1) * self.position_bytes + 4 * self.group_tiles <= MAX_OFFSET_BYTES

    @property
    def most_raised_bits(self) -> int:
        return max(self.rows.raised_bits) + max(self.columns.raised_bits)

    def transform_inputs(self) -> Routine:
        """`pixels` has the address of each pixel of a tile, by columns, and then room for twice as many words."""
        routine = Routine("transform_inputs", ["const int8_t **pixels", "uint32_t *transformed"])
        row_bytes = self.columns.positions * self.position_bytes
        routine.emit("movs r2, #0", "0:")
        with routine.repeat(self.columns.positions, "r3", on_stack=True):
            self._transform_column(routine)
            routine.advance("r0", 4 * self.rows.positions)
        routine.advance("r0", -4 * self.positions)
        with routine.repeat(self.rows.positions, "r3"):
            routine.schedule(self._transformed_row(0) + self._transformed_row(1), REGISTERS[4:13])
            routine.advance("r0", 4)
            routine.advance("r1", row_bytes)
        routine.advance("r0", -4 * self.rows.positions)
        routine.advance("r1", 8 * self.group_tiles - self.rows.positions * row_bytes)
        routine.emit("adds r2, #4")
        routine.set("r3", 4 * self.input_words)
        routine.emit("cmp r2, r3", "bne 0b")
        return routine

    def _transform_column(self, routine: Routine) -> None:
        """Of the four channels that start at r2."""
        words = REGISTERS[3:][: self.rows.positions]
        routine.emit(*(f"ldr {word}, {address('r0', 4 * row)}" for row, word in enumerate(words)))
        routine.emit(*(f"ldr {word}, [{word}, r2]" for word in words))
        routine.emit(*(f"eor {word}, {word}, #{INPUT_OFFSET * 0x01010101}" for word in words))

        def fetch(half: int, row: int) -> tuple[list[Operation], Value]:
            pair = Value(key=(half, row))
            return [op(f"uxtb16 {{0}}, {words[row]}, ror #{8 * half}", pair)], pair

        operations: list[Operation] = []
        for half in range(2):
            for making, row, value in results(self.rows.inputs, partial(fetch, half)):
                operations += [*making, op(f"str {{0}}, {self._between_passes(half, row)}", value)]
        routine.schedule(operations, REGISTERS[3 + len(words) :])

    def _between_passes(self, half: int, word: int) -> str:
        return address("r0", 4 * ((1 + half) * self.positions + word))

    def _transformed_row(self, half: int) -> list[Operation]:
        def fetch(column: int) -> tuple[list[Operation], Value]:
            value = Value(self._between_passes(half, column * self.rows.positions))
            return [op(f"add {{0}}, {{0}}, #{HALF_OFFSET}", value)] * (column >= self.columns.output_count), value

        operations: list[Operation] = []
        for making, column, value in results(self.columns.inputs, fetch):
            place = address("r1", column * self.position_bytes + 4 * half * self.group_tiles)
            operations += [*making, op(f"eor lr, {{0}}, #{HALF_OFFSET}; str lr, {place}", value)]
        return operations

    def weight_stream(self, blocks: np.ndarray) -> np.ndarray:
        """From blocks by filters by taps by channels to a row for each block. A word has two taps of a pair."""
        padded = np.pad(blocks, ((0, 0), (0, 0), (0, 0), (0, -self.input_channels % 4)))
        ordered = padded.reshape(len(blocks), BLOCK_CHANNELS, TAPS, TAPS, -1)[:, :, ROW_ORDER]
        # Of four channels, the even ones are one pair and the odd ones the next.
        split = ordered.reshape(len(blocks), -1, 2, self.input_words, 2, 2)
        return np.ascontiguousarray(split.transpose(0, 3, 5, 1, 4, 2)).reshape(len(blocks), -1).view(np.uint32)

    def transform_filters(self) -> Routine:
        routine = Routine("transform_filters", ["const uint32_t *taps", "uint32_t *transformed"])
        position_bytes = 4 * BLOCK_CHANNELS * self.pairs
        operations: list[Operation] = []
        moved_bytes = 0

        def fetch(channel: int, column: int, row: int) -> tuple[list[Operation], Value]:
            word, byte = divmod((channel * TAPS + ROW_ORDER.index(row)) * TAPS + column, 2)
            tap = Value(key=(word, byte))
            return [op(f"sxtb16 {{0}}, {{1}}, ror #{8 * byte}", tap, Value(address("r0", 4 * word)))], tap

        for channel in range(BLOCK_CHANNELS):
            columns = [results(self.rows.filters, partial(fetch, channel, column)) for column in range(TAPS)]
            for taps in zip(*columns, strict=True):
                operations += [operation for making, _, _ in taps for operation in making]
                row_start = taps[0][1] * self.columns.positions * position_bytes
                if not 0 <= row_start - moved_bytes <= MAX_OFFSET_BYTES - self.columns.positions * position_bytes:
                    operations += map(op, advancing("r1", row_start - moved_bytes))
                    moved_bytes = row_start
                for making, column, value in results(self.columns.filters, among([tap for _, _, tap in taps])):
                    place = address("r1", row_start - moved_bytes + column * position_bytes + 4 * channel)
                    operations += [*making, op(f"str {{0}}, {place}", value)]
        with routine.repeat(self.pairs, "r2", on_stack=True):
            routine.schedule(operations, REGISTERS[2:])
            routine.advance("r0", 2 * BLOCK_CHANNELS * TAPS**2)
            routine.advance("r1", 4 * BLOCK_CHANNELS - moved_bytes)
        return routine

    def multiply(self, tiles: int) -> Routine:
        """For the first tiles of a group. Sums are stored by position, tile and filter."""
        routine = Routine("multiply", ["const uint32_t *inputs", "const uint32_t *filters", "int32_t *sums"])
        count = BLOCK_CHANNELS * tiles
        holds_sums = 3 + count + tiles + BLOCK_CHANNELS <= len(REGISTERS)  # their address, in r2
        sums, temporaries = REGISTERS[-count:], REGISTERS[2 + holds_sums : -count]
        rounds = (self.pairs - 1) // ROUND_PAIRS if self.pairs > STRAIGHT_PAIRS else 0

        def products(pairs: int, *, opening: bool) -> None:
            operations = []
            for pair in range(pairs):
                text = "smuad {0}, {1}, {2}" if opening and pair == 0 else "smlad {0}, {1}, {2}, {0}"
                for tile, channel in np.ndindex(tiles, BLOCK_CHANNELS):
                    inputs = Value(address("r0", 4 * (pair * self.group_tiles + tile)))
                    weights = Value(address("r1", 4 * (pair * BLOCK_CHANNELS + channel)))
                    operations.append(op(text, sums[tile * BLOCK_CHANNELS + channel], weights, inputs))
            routine.schedule(operations, temporaries)
            routine.advance("r0", 4 * pairs * self.group_tiles)
            routine.advance("r1", 4 * pairs * BLOCK_CHANNELS)

        place, end = routine.slot(), routine.slot()
        routine.emit(f"add r3, r2, #{4 * self.positions * self.position_sums}", f"str r3, {end}", "0:")
        routine.emit(*([] if holds_sums else [f"str r2, {place}"]))
        products(self.pairs - rounds * ROUND_PAIRS, opening=True)
        if rounds:
            with routine.repeat(rounds, temporaries[0], on_stack=True):
                products(ROUND_PAIRS, opening=False)
        routine.emit(*([] if holds_sums else [f"ldr r2, {place}"]), f"ldr r3, {end}")
        routine.emit(f"stmia r2!, {{ {', '.join(sums)} }}")
        routine.advance("r2", 4 * (self.position_sums - count))
        routine.emit("cmp r2, r3", "bne 0b")
        return routine

    def finish(self, rescaler: Rescaler, row_bytes: int, column_bytes: int) -> Routine:
        """From one tile's sums to a block's channels of its outputs, which lie so many bytes apart."""
        routine = Routine("finish", ["int32_t *sums", "const int32_t *parameters", "int8_t *output"])
        with routine.repeat(BLOCK_CHANNELS, "r3", on_stack=True):
            operations: list[Operation] = []
            for column in range(self.columns.positions):
                sums = [self._sum(row, column) for row in range(self.rows.positions)]
                for making, row, value in results(self.rows.outputs, among(sums)):
                    operations += [*making, op(f"str {{0}}, {sums[row].source}", value)]
            routine.schedule(operations, REGISTERS[3:])
            self._finish_rows(routine, rescaler, row_bytes, column_bytes)
            routine.advance("r0", 4)
            routine.advance("r1", 4 * rescaler.words)
            routine.advance("r2", 1 - (self.rows.output_count - 1) * row_bytes)
        return routine

    def _sum(self, row: int, column: int) -> Value:
        return Value(address("r0", 4 * self.position_sums * (row * self.columns.positions + column)))

    def _finish_rows(self, routine: Routine, rescaler: Rescaler, row_bytes: int, column_bytes: int) -> None:
        """An exact division by an odd number is a multiplication by its inverse, modulo 2**32."""
        inverse = pow(self.rows.odd_factor * self.columns.odd_factor, -1, 2**32)
        bias, *others = held = REGISTERS[-rescaler.words :]
        routine.emit(*(f"ldr {register}, {address('r1', 4 * word)}" for word, register in enumerate(held)))
        if inverse != 1:
            routine.set("r3", inverse)
        operations: list[Operation] = []
        for row, row_bits in enumerate(self.rows.raised_bits):
            operations += map(op, advancing("r2", row_bytes if row else 0))
            sums = [self._sum(row, column) for column in range(self.columns.positions)]
            for making, column, total in results(self.columns.outputs, among(sums)):
                bits = rescaler.scale_bits - row_bits - self.columns.raised_bits[column]
                if bits == 0 and inverse != 1:
                    text = f"mla {{0}}, {{0}}, r3, {bias}"
                else:
                    text = "mul {0}, {0}, r3; " * (inverse != 1)
                    text += f"add {{0}}, {bias}, {{0}}, {'lsl' if bits >= 0 else 'asr'} #{abs(bits)}"
                operations += [*making, op(text, total), *rescaler.operations([total], others)]
                operations.append(op(f"strb {{0}}, {address('r2', column * column_bytes)}", total))
        routine.schedule(operations, REGISTERS[4 : -len(held)], result_registers=rescaler.needs_register)
