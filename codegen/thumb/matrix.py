"""The int8 matrix product behind convolutions and dense layers.

A few pixels' inputs are widened to 16 bits into a tile in RAM. Weights stay 8 bits wide and stream from
flash once for each tile, four to a word, with each block of channels followed by its output parameters.

SMLAD wants 16-bit pairs, so a word of weights normally costs two unpacking instructions. The *folded* form
needs one. With R = 256*w0 + w1 as the stored halfword,

    R * (a0 - 127) + w1 * (256*a1 + 127 - a0) = 256 * (w0 * (a0 - 127) + w1 * a1),

so R is used as it is loaded. It costs eight bits of the accumulator, and is chosen when the weights prove
that no input can overflow the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, Routine, Value, address, op
from codegen.thumb.requantise import PARAMETER_WORDS, ChannelValues, channel_parameters, requantise

QUAD = 4  # weights in a word
FOLD_OFFSET = 127
MAX_STRAIGHT_QUADS = 16  # what fits the 2 kB instruction cache beside the epilogue
TILE, WEIGHTS = "r0", "r1"


@dataclass(frozen=True)
class MatrixProduct:
    weights: np.ndarray  # channels by depth; the depth is a multiple of four
    bias: np.ndarray  # with the input's zero point folded in
    scaling: OutputScaling
    pixels: int
    group_channels: int  # those that see the same inputs

    @property
    def quads(self) -> int:
        return self.weights.shape[1] // QUAD

    @cached_property
    def _fold_correction(self) -> np.ndarray:
        return FOLD_OFFSET * self.weights[:, ::2].sum(axis=1, dtype=np.int64)

    @cached_property
    def folded(self) -> bool:
        fits_halfword = not np.any((self.weights[:, ::2] == -128) & (self.weights[:, 1::2] < 0))
        bounds = np.array(sum_bounds(self.weights)) - self._fold_correction
        return fits_halfword and bool(np.abs(bounds).max() < 2**23)

    @property
    def tile_pixels(self) -> int:
        return min(self.pixels, 4 if self.folded else 3, MAX_OFFSET_BYTES // (len(self.weights) + 4) + 1)

    @property
    def block_channels(self) -> int:
        return min(self.group_channels, 4 if self.tile_pixels == 1 else 2)

    @property
    def tile_bytes(self) -> int:
        return 2 * self.tile_pixels * self.weights.shape[1]

    def weight_stream(self) -> np.ndarray:
        """One row for each block. Where the channels do not divide, the last block repeats some."""
        parameters = channel_parameters(self.scaling, self.bias, *sum_bounds(self.weights))
        if self.folded:
            parameters[:, 0] += (2 * self._fold_correction).astype(np.int32)
            packed = 256 * self.weights[:, ::2].astype(np.int16) + self.weights[:, 1::2]
        else:
            packed = self.weights
        words = np.ascontiguousarray(packed).view(np.int32)
        group, block = self.group_channels, self.block_channels
        starts = np.arange(0, len(words), group)[:, None] + np.minimum(np.arange(0, group, block), group - block)
        members = starts.reshape(-1, 1) + np.arange(block)
        parts = (words[members].transpose(0, 2, 1), parameters[members])
        return np.hstack([part.reshape(len(members), -1) for part in parts])

    def widen(self, rows: int, row_quads: int, *, rows_are_pixels: bool) -> Routine:
        """Fills the tile from `rows` runs of bytes, `pitch` apart: one pixel's patch, or a pixel each."""
        routine = Routine("widen", ["const int8_t *source", "int32_t *tile", "int32_t pitch"])
        quad_bytes = 8 * self.tile_pixels
        row_bytes = 8 if rows_are_pixels else row_quads * quad_bytes
        if self.folded:
            routine.set("r3", (-FOLD_OFFSET & 0xFFFF) * 0x10001)
            convert = "sxtab16 {1}, r3, {0}; eor {0}, {0}, #0x007f007f"
        else:
            convert = "sxtb16 {1}, {0}, ror #8; sxtb16 {0}, {0}"

        def copy(quads: int, tile_offset: int) -> None:
            steps = []
            for quad in range(quads):
                place = tile_offset + quad * quad_bytes
                stores = f"; str {{1}}, {address('r1', place)}; str {{0}}, {address('r1', place + 4)}"
                steps.append(op(convert + stores, Value(address("r0", QUAD * quad)), "r12"))
            routine.schedule(steps, REGISTERS[4 : 4 + min(quads, 4)])

        if rows * row_quads <= 2 * MAX_STRAIGHT_QUADS:
            for row in range(rows):
                routine.emit(*(["add r0, r2"] if row else []))
                copy(row_quads, row * row_bytes)
            return routine
        rounds, rest = divmod(row_quads, MAX_STRAIGHT_QUADS)
        with routine.repeat(rows, "lr"):
            if rounds:
                with routine.repeat(rounds, "r8"):
                    copy(MAX_STRAIGHT_QUADS, 0)
                    routine.advance("r0", MAX_STRAIGHT_QUADS * QUAD)
                    routine.advance("r1", MAX_STRAIGHT_QUADS * quad_bytes)
            copy(rest, 0)
            routine.emit("add r0, r2")
            routine.advance("r0", -rounds * MAX_STRAIGHT_QUADS * QUAD)
            routine.advance("r1", row_bytes - rounds * MAX_STRAIGHT_QUADS * quad_bytes)
        return routine

    def multiply(self, pixels: int) -> Routine:
        """Writes the channels from `output` up to `end` for the tile's first `pixels`."""
        routine = Routine(
            "multiply", ["const int32_t *tile", "const int32_t *weights", "int8_t *output", "int8_t *end"]
        )
        channels = self.block_channels
        first_sum = len(REGISTERS) - pixels * channels
        sums = np.reshape(REGISTERS[first_sum:], (channels, pixels)).tolist()
        temporaries = REGISTERS[2:first_sum]
        output, end = Value(routine.slot()), Value(routine.slot())
        routine.emit(f"str r3, {end.source}", "0:", f"str r2, {output.source}")

        lead, rounds, round_quads = self._loop_shape(pixels)
        steps = self._products(sums, range(lead), opening=True)
        if rounds:
            routine.schedule(steps, temporaries)
            with routine.repeat(rounds, temporaries[0], on_stack=True):
                routine.schedule(self._products(sums, range(lead, lead + round_quads)), temporaries)
                routine.advance(TILE, round_quads * 8 * self.tile_pixels)
                routine.advance(WEIGHTS, round_quads * 4 * channels)
            steps = []
        for channel, row in enumerate(sums):
            first_word = lead * channels + channel * PARAMETER_WORDS
            values = ChannelValues(*(Value(address(WEIGHTS, 4 * (first_word + i))) for i in range(PARAMETER_WORDS)))
            doubling = "asr #7" if self.folded else "lsl #1"
            steps += [op(f"add {{0}}, {{1}}, {{0}}, {doubling}", total, values.bias) for total in row]
            steps += requantise(row, values, self.scaling)
        for channel, pixel in np.ndindex(channels, pixels):
            place = address("{1}", pixel * len(self.weights) + channel)
            steps.append(op(f"strb {{0}}, {place}", sums[channel][pixel], output))
        routine.schedule(steps, temporaries)
        routine.advance(TILE, -rounds * round_quads * 8 * self.tile_pixels)
        routine.advance(WEIGHTS, 4 * channels * (lead + PARAMETER_WORDS))
        routine.emit(
            f"ldr r2, {output.source}", f"ldr r3, {end.source}", f"adds r2, #{channels}", "cmp r2, r3", "bne 0b"
        )
        return routine

    def _loop_shape(self, pixels: int) -> tuple[int, int, int]:
        """Quads before the loop, its rounds, and the quads in a round."""
        # The last few pixels run once, so their code is kept short.
        budget = MAX_STRAIGHT_QUADS if pixels == self.tile_pixels else MAX_STRAIGHT_QUADS // 2
        if self.quads <= budget:
            return self.quads, 0, 0
        shapes = [(1 + (self.quads - 1) % size, (self.quads - 1) // size, size) for size in range(1, budget)]
        return min((s for s in shapes if s[0] + s[2] <= budget), key=lambda s: (s[1], s[0] + s[2]))

    def _products(self, sums: list[list[str]], quads: range, *, opening: bool = False) -> list[Operation]:
        steps = []
        for quad in quads:
            words = [Value(address(WEIGHTS, 4 * (quad * len(sums) + channel))) for channel in range(len(sums))]
            for half in range(2):
                pairs = words
                if half:
                    steps += [op("sxtb16 {0}, {0}", word) for word in words]
                elif not self.folded:
                    pairs = [Value(key=word) for word in words]
                    steps += [op("sxtb16 {0}, {1}, ror #8", *both) for both in zip(pairs, words, strict=True)]
                starts_sum = opening and quad == half == 0
                text = "smuad {0}, {1}, {2}" if starts_sum else "smlad {0}, {1}, {2}, {0}"
                for pixel in range(len(sums[0])):
                    inputs = Value(address(TILE, 8 * (quad * self.tile_pixels + pixel) + 4 * half))
                    steps += [op(text, row[pixel], pair, inputs) for row, pair in zip(sums, pairs, strict=True)]
        return steps
