"""Multiplies the words of packed.py for one line and one block of channels.

The first tile takes the outputs that do not fill one, so that all the others are alike.
"""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, OutOfReachError, Routine, Value, address, op
from codegen.thumb.fields import INPUTS, WEIGHTS, Accumulation
from codegen.thumb.packed import BLOCK_CHANNELS, Line, PackedFilter

TILE_OUTPUTS = 4
# A tile's loop, in words of taps: what fits the instruction cache beside the rest.
ROUND_WORDS, FIRST_ROUND_WORDS = 28, 14


@dataclass(frozen=True)
class _Tile:
    accumulators: int  # of a channel
    skipped_fields: int
    round_words: int

    @property
    def temporaries(self) -> tuple[str, ...]:
        return REGISTERS[2 : -2 * BLOCK_CHANNELS * self.accumulators]

    def registers(self, channel: int) -> list[str]:
        """The low and the high word of each accumulator. They end up holding the outputs, in order."""
        count = 2 * self.accumulators
        return list(REGISTERS[len(REGISTERS) - count * (channel + 1) :][:count])


class LineMultiplier:
    def __init__(self, packed: PackedFilter, line: Line) -> None:
        routine = Routine("multiply_packed", ["const int32_t *inputs", "const int32_t *weights", "int8_t *output"])
        self.routine, self._packed = routine, packed
        *self._phase_starts, self._unit_words = accumulate(packed.phase_words(line), initial=0)
        self._pitch_bytes = packed.output_step * len(packed.weights)
        self._top_shift = packed.fields.top_shift
        self._drains = packed.fields.need_draining
        self._output, end = routine.slot(), routine.slot()
        # The first of a channel's sums carries a top field from tile to tile. The others are for draining.
        count = TILE_OUTPUTS + 1 if self._drains else 1
        self._sums = [[routine.slot() for _ in range(count)] for _ in range(BLOCK_CHANNELS)]
        tiles, first_outputs = divmod(line.count, TILE_OUTPUTS)
        routine.emit(f"str r2, {self._output}")
        routine.advance("r2", line.count * self._pitch_bytes)
        routine.emit(f"str r2, {end}")
        if self._drains:
            routine.emit("movs r2, #0", *(f"str r2, {slot}" for row in self._sums for slot in row))
        self._tile(_Tile(first_outputs // 2 + 1, line.skipped_fields, FIRST_ROUND_WORDS), None)
        if tiles:
            routine.emit("0:")
            self._tile(_Tile(2, 0, ROUND_WORDS), Value(end))
            routine.emit("bne 0b")

    def _tile(self, tile: _Tile, end: Value | None) -> None:
        """Compares the output pointer with `end`."""
        packed, routine = self._packed, self.routine
        accumulation = Accumulation(
            packed.fields,
            [register for channel in range(BLOCK_CHANNELS) for register in tile.registers(channel)],
            tile.temporaries,
            (4 * self._unit_words, 4 * packed.unit_weight_words),
            tile.round_words // len(packed.tap_pairs),
            partial(self._products, tile),
            partial(self._drain, tile),
        )
        accumulation.emit(routine)
        operations, passed_units = [], accumulation.passed_units
        first_word = (packed.units - passed_units) * packed.unit_weight_words
        for channel in range(BLOCK_CHANNELS):
            operations += self._finish(tile, channel, first_word + channel * packed.rescaler.words)
        output, outputs = Value(self._output), 2 * tile.accumulators - tile.skipped_fields
        for channel in range(BLOCK_CHANNELS):
            for index, total in enumerate(tile.registers(channel)[tile.skipped_fields :]):
                operations.append(op(f"strb {total}, {address('{0}', index * self._pitch_bytes + channel)}", output))
        passed_bytes = outputs * self._pitch_bytes
        if passed_bytes > MAX_OFFSET_BYTES:
            raise OutOfReachError
        if outputs:
            operations.append(op(f"add {{0}}, {{0}}, #{passed_bytes}; str {{0}}, {self._output}", output))
        if end:
            operations.append(op("cmp {0}, {1}", output, end))
        routine.schedule(operations, tile.temporaries)
        if self._drains:
            for first, *others in self._sums:
                routine.emit(f"ldr r2, {others[2 * tile.accumulators - 1]}", f"str r2, {first}", "mov r2, #0")
                routine.emit(*(f"str r2, {slot}" for slot in others))
        routine.advance(INPUTS, 4 * (tile.accumulators - passed_units * self._unit_words))
        routine.advance(WEIGHTS, -4 * passed_units * packed.unit_weight_words)

    def _products(self, tile: _Tile, units: range, opening: bool) -> list[Operation]:
        packed, operations, started = self._packed, [], set()
        places = [
            (start + index, high is not None)
            for start, phase in zip(self._phase_starts, packed.phases, strict=True)
            for index, (_, high) in enumerate(phase)
        ]
        for unit in units:
            for pair, (word, reaches_top) in enumerate(places):
                # Of a first accumulator without outputs, only the top field counts.
                for accumulator in range(tile.skipped_fields == 2 and not reaches_top, tile.accumulators):
                    inputs = Value(address(INPUTS, 4 * (unit * self._unit_words + word + accumulator)))
                    for channel in range(BLOCK_CHANNELS):
                        place = unit * packed.unit_weight_words + pair * BLOCK_CHANNELS + channel
                        low, high = tile.registers(channel)[2 * accumulator :][:2]
                        mnemonic = "smull" if opening and low not in started else "smlal"
                        taps = Value(address(WEIGHTS, 4 * place))
                        operations.append(op(f"{mnemonic} {low}, {high}, {{0}}, {{1}}", inputs, taps))
                        started.add(low)
        return operations

    def _split(self, tile: _Tile, channel: int, *, cleans: bool) -> tuple[list[Operation], list[Value | str]]:
        """Each output's part of the accumulators. Unless it `cleans` them, only a field's worth of bits is right.

        The last high word is left ready to give its top field by a shift.
        """
        fields, registers, operations = self._packed.fields, tile.registers(channel), []
        parts: list[Value | str] = []
        for index in range(0, len(registers), 2):
            low, high, middle = registers[index], registers[index + 1], Value(key=("middle", channel, index))
            if index + 1 >= tile.skipped_fields:
                operations.append(op(fields.middle("{0}", low, high) + f"; {fields.cleaned('{0}')}" * cleans, middle))
            if cleans and index >= tile.skipped_fields:
                operations.append(op(fields.cleaned(low)))
            if index:
                operations.append(op(f"add {low}, {low}, {registers[index - 1]}, asr #{self._top_shift}"))
            operations.append(op(f"add {high}, {high}, #{1 << (self._top_shift - 1)}"))
            parts += [low, middle]
        return operations, parts

    def _drain(self, tile: _Tile) -> None:
        operations = [operation for channel in range(BLOCK_CHANNELS) for operation in self._drained(tile, channel)]
        self.routine.schedule(operations, tile.temporaries)

    def _drained(self, tile: _Tile, channel: int) -> list[Operation]:
        operations, parts = self._split(tile, channel, cleans=True)
        for part, slot in list(zip(parts, self._sums[channel], strict=False))[tile.skipped_fields :]:
            operations.append(op(f"add {{0}}, {{1}}; str {{0}}, {slot}", Value(slot), part))
        slot, last = self._sums[channel][len(parts)], tile.registers(channel)[-1]
        return [*operations, op(f"add {{0}}, {{0}}, {last}, asr #{self._top_shift}; str {{0}}, {slot}", Value(slot))]

    def _finish(self, tile: _Tile, channel: int, first_word: int) -> list[Operation]:
        rescaler, registers, carry = self._packed.rescaler, tile.registers(channel), self._sums[channel][0]
        operations: list[Operation] = []
        parts: list[Value | str] = [Value(slot) for slot in self._sums[channel]]
        if not self._drains:
            operations, parts = self._split(tile, channel, cleans=rescaler.scale_bits + self._packed.fields.bits < 32)
            if not tile.skipped_fields:
                operations.append(op(f"add {{0}}, {{0}}, {{1}}, asr #{self._top_shift}", parts[0], Value(carry)))
            operations.append(op(f"str {registers[-1]}, {carry}"))
        bias, *row = (Value(address(WEIGHTS, 4 * (first_word + word))) for word in range(rescaler.words))
        outputs = registers[tile.skipped_fields :]
        for total, part in zip(outputs, parts[tile.skipped_fields :], strict=False):
            operations.append(op(f"add {total}, {{0}}, {{1}}, lsl #{rescaler.scale_bits}", bias, part))
        return operations + (rescaler.operations(outputs, row) if outputs else [])
