"""Winograd's F(2x2, 3x3) for int8: 16 products for four outputs, where the direct way takes 36.

A tile of four by four inputs, and each filter, become 16 values of 16 bits. Their products are summed over the
channels, and the 16 sums give the outputs. The filters' halves are left to the last step, so all of it is exact.
"""

from dataclasses import dataclass

from codegen.thumb.assembly import REGISTERS, Operation, Routine, Value, address, op
from codegen.thumb.requantise import PARAMETER_WORDS
from codegen.thumb.rescaler import Rescaler

POSITIONS = 16
BLOCK_CHANNELS = 2
STRAIGHT_PAIRS, ROUND_PAIRS = 16, 8  # what fits the instruction cache
COMBINATIONS = (("ssub16", 0, 2), ("sadd16", 1, 2), ("ssub16", 2, 1), ("ssub16", 1, 3))  # of four rows, or columns


@dataclass(frozen=True)
class Winograd:
    """Transformed inputs are stored by position, pair of channels and tile. Filters and sums are stored likewise."""

    input_channels: int
    tiles: int  # side by side

    @property
    def pairs(self) -> int:
        return 2 * -(-self.input_channels // 4)

    def transform_row(self, mnemonic: str) -> Routine:
        """Four positions of every tile, from the sum or the difference of two rows of pixels."""
        routine = Routine("transform", ["const int8_t *first", "const int8_t *second", "uint32_t *transformed"])
        operations: list[Operation] = []
        columns: list[tuple[Value, Value]] = []
        for tile in range(self.tiles):
            while len(columns) < 2 * tile + 4:
                first, second = (Value(address(base, len(columns) * self.input_channels)) for base in ("r0", "r1"))
                even = Value(key=first)
                if mnemonic == "sadd16":
                    text = (
                        "sxtb16 {0}, {1}; sxtab16 {0}, {0}, {2}; sxtb16 {1}, {1}, ror #8; sxtab16 {1}, {1}, {2}, ror #8"
                    )
                else:
                    text = "sxtb16 {0}, {1}; sxtb16 lr, {2}; ssub16 {0}, {0}, lr; "
                    text += "sxtb16 {1}, {1}, ror #8; sxtb16 lr, {2}, ror #8; ssub16 {1}, {1}, lr"
                operations.append(op(text, even, first, second))
                columns.append((even, first))
            for half in range(2):
                for position, (combine, left, right) in enumerate(COMBINATIONS):
                    place = address("r2", 4 * ((position * self.pairs + half) * self.tiles + tile))
                    operands = columns[2 * tile + left][half], columns[2 * tile + right][half]
                    operations.append(op(f"{combine} lr, {{0}}, {{1}}; str lr, {place}", *operands))
        with routine.repeat(self.pairs // 2, "r3"):
            routine.schedule(operations, REGISTERS[4:13])
            routine.emit("adds r0, #4", "adds r1, #4", f"adds r2, #{8 * self.tiles}")
        return routine

    def multiply(self) -> Routine:
        routine = Routine("multiply", ["const uint32_t *inputs", "const uint32_t *filters", "int32_t *sums"])
        count = BLOCK_CHANNELS * self.tiles
        sums, temporaries = REGISTERS[-count:], REGISTERS[2:-count]
        rounds = (self.pairs - 1) // ROUND_PAIRS if self.pairs > STRAIGHT_PAIRS else 0

        def products(pairs: int, *, opening: bool) -> None:
            operations = []
            for pair in range(pairs):
                text = "smuad {0}, {1}, {2}" if opening and pair == 0 else "smlad {0}, {1}, {2}, {0}"
                for tile in range(self.tiles):
                    inputs = Value(address("r0", 4 * (pair * self.tiles + tile)))
                    for channel in range(BLOCK_CHANNELS):
                        weights = Value(address("r1", 4 * (pair * BLOCK_CHANNELS + channel)))
                        operations.append(op(text, sums[channel * self.tiles + tile], weights, inputs))
            routine.schedule(operations, temporaries)
            routine.advance("r0", 4 * pairs * self.tiles)
            routine.advance("r1", 4 * pairs * BLOCK_CHANNELS)

        place, end = routine.slot(), routine.slot()
        routine.emit(f"add r3, r2, #{4 * POSITIONS * count}", f"str r3, {end}", "0:", f"str r2, {place}")
        products(self.pairs - rounds * ROUND_PAIRS, opening=True)
        if rounds:
            with routine.repeat(rounds, temporaries[0], on_stack=True):
                products(ROUND_PAIRS, opening=False)
        routine.emit(
            f"ldr r2, {place}", f"ldr r3, {end}", f"stmia r2!, {{ {', '.join(sums)} }}", "cmp r2, r3", "bne 0b"
        )
        return routine

    def finish(self, rescaler: Rescaler, channels: int, output_width: int) -> Routine:
        """From a block's sums to its channels of every tile's four pixels."""
        routine = Routine("finish", ["const int32_t *sums", "const int32_t *parameters", "int8_t *output"])
        rows, operations = [], []
        for row in (1, 2, 0, 3):
            m = [Value(address("r0", 4 * (4 * row + column) * BLOCK_CHANNELS * self.tiles)) for column in range(4)]
            text = "add {0}, {1}, {0}, lsl #1; add {0}, {2}; sub {1}, {2}; sub {1}, {1}, {3}, lsl #1"
            operations.append(op(text, *m))
            rows.append(m[:2])
            for column, (upper, lower) in enumerate(zip(REGISTERS[-4:-2], REGISTERS[-2:], strict=True)):
                if row == 2:
                    text = "add {0}, {2}, {3}; sub {1}, {2}, {3}"
                    operations.append(op(text, upper, lower, rows[0][column], m[column]))
                elif row != 1:
                    text = "add {0}, {0}, {1}, lsl #1" if row == 0 else "sub {0}, {0}, {1}, lsl #1"
                    operations.append(op(text, upper if row == 0 else lower, m[column]))
        totals = REGISTERS[-4:]
        bias, *others = (Value(address("r1", 4 * word)) for word in range(rescaler.words))
        raising = f"lsl #{rescaler.scale_bits - 2}" if rescaler.scale_bits >= 2 else "asr #1"  # of four times the sum
        operations += [op(f"add {{0}}, {{1}}, {{0}}, {raising}", total, bias) for total in totals]
        operations += rescaler.operations(totals, others)
        for pixel, total in zip((0, 1, output_width, output_width + 1), totals, strict=True):
            operations.append(op(f"strb {{0}}, {address('r2', pixel * channels)}", total))
        with routine.repeat(BLOCK_CHANNELS, "r3", on_stack=True):
            with routine.repeat(self.tiles, "r3"):
                routine.schedule(operations, REGISTERS[4:-4])
                routine.advance("r0", 4)
                routine.advance("r2", 2 * channels)
            routine.advance("r1", 4 * PARAMETER_WORDS)
            routine.advance("r2", 1 - 2 * channels * self.tiles)
        return routine
