"""The int8 matrix product with three useful products in each multiplication, in the fields of fields.py.

A word of weights holds two channels, a and b. Three pixels, p, q and r, make two words, (p, q) and (q, r). The two
accumulators then hold (pa, pb + qa, qb) and (qa, qb + ra, rb), from which all six sums follow. A *tile* is three
pixels, and a *block* two pairs of channels.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.thumb.assembly import REGISTERS, Operation, Routine, Value, address, op
from codegen.thumb.fields import INPUTS, WEIGHTS, Accumulation, Fields
from codegen.thumb.packed_operands import WeightPacker
from codegen.thumb.rescaler import Rescaler

TILE_PIXELS, BLOCK_CHANNELS = 3, 4
UNIT_BYTES = 8  # of a tile's inputs, and of a block's weights
# What fits the instruction cache beside the rest.
ROUND_UNITS, LAST_ROUND_UNITS, PACKING_UNITS = 32, 12, 8


@dataclass(frozen=True)
class TripleProduct:
    weights: np.ndarray  # channels by depth
    bias: np.ndarray  # with the input's zero point folded in
    scaling: OutputScaling

    @property
    def depth(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def members(self) -> np.ndarray:
        """The channels of each block. Where they do not divide, the last block repeats some."""
        firsts = np.minimum(np.arange(0, len(self.weights), BLOCK_CHANNELS), len(self.weights) - BLOCK_CHANNELS)
        return firsts[:, None] + np.arange(BLOCK_CHANNELS)

    @cached_property
    def _pairs(self) -> np.ndarray:
        """Pairs of channels by depth by the two."""
        return self.weights[self.members.reshape(-1, 2)].swapaxes(1, 2)

    @cached_property
    def fields(self) -> Fields:
        return Fields(self._pairs, self._pairs[:, :, 1:])

    @cached_property
    def rescaler(self) -> Rescaler:
        return Rescaler.of(self.scaling, self.bias, sum_bounds(self.weights), range(2, 33 - self.fields.bits))

    def weight_packer(self) -> WeightPacker:
        blocks = len(self.members)
        parameters = self.rescaler.table[self.members].reshape(blocks, -1)
        return WeightPacker(self._pairs.reshape(blocks, 2, -1, 2), [(0, 1)], self.fields.bits, parameters)

    def input_packer(self, pixels: int) -> Routine:
        """Packs `count` tiles of so many pixels."""
        routine = Routine("pack_pixels", ["const int8_t *source", "int32_t *target", "int32_t count"])
        size = PACKING_UNITS if pixels == TILE_PIXELS else PACKING_UNITS // 2
        rounds, rest = divmod(self.depth, size) if self.depth > 2 * size else (0, self.depth)

        def pack(units: int) -> None:
            operations = []
            for unit in range(units):
                values = [Value(address("r0", pixel * self.depth + unit), "ldrsb") for pixel in range(pixels)]
                for word in range(min(2, pixels)):
                    place = f"[r1], #{UNIT_BYTES // min(2, pixels)}"
                    joined = f"add lr, {{0}}, {{1}}, lsl #{self.fields.bits}; str lr, {place}"
                    operations.append(op(joined if word + 1 < pixels else f"str {{0}}, {place}", *values[word:][:2]))
            routine.schedule(operations, REGISTERS[4:13])

        routine.emit("0:")
        if rounds:
            with routine.repeat(rounds, "r3"):
                pack(size)
                routine.advance("r0", size)
        pack(rest)
        routine.advance("r0", pixels * self.depth - rounds * size)
        routine.emit("subs r2, #1", "bne 0b")
        return routine


class TripleMultiplier:
    """Writes a block's channels, for tiles of so many pixels, from `output` up to `end`."""

    def __init__(self, product: TripleProduct, pixels: int) -> None:
        parameters = ["const int32_t *inputs", "const int32_t *weights", "int8_t *output", "int8_t *end"]
        self.routine = routine = Routine("multiply_triples", parameters)
        self._product, self._fields, self._pixels = product, product.fields, pixels
        self._words = min(2, pixels)  # of inputs, and so the accumulators of a pair
        accumulators, self._temporaries = REGISTERS[-4 * self._words :], REGISTERS[2 : -4 * self._words]
        self._pairs = [accumulators[: 2 * self._words], accumulators[2 * self._words :]]
        self._output, end = routine.slot(), routine.slot()
        drained_channels = BLOCK_CHANNELS * self._fields.need_draining
        self._sums = [[routine.slot() for _ in range(pixels)] for _ in range(drained_channels)]
        most = ROUND_UNITS if pixels == TILE_PIXELS else LAST_ROUND_UNITS
        accumulation = Accumulation(
            self._fields, accumulators, self._temporaries, (UNIT_BYTES, UNIT_BYTES), most, self._products, self._drain
        )
        routine.emit(f"str r3, {end}", "0:", f"str r2, {self._output}")
        if self._sums:
            routine.emit("movs r2, #0", *(f"str r2, {slot}" for row in self._sums for slot in row))
        accumulation.emit(routine)
        left_bytes = UNIT_BYTES * (product.depth - accumulation.passed_units)
        self._finish(left_bytes)
        routine.emit(f"ldr r3, {end}")
        routine.advance(INPUTS, left_bytes)
        routine.advance(WEIGHTS, -UNIT_BYTES * accumulation.passed_units)
        routine.advance("r2", pixels * len(product.weights))
        routine.emit("cmp r2, r3", "bne 0b")

    def _products(self, units: range, opening: bool) -> list[Operation]:
        operations = []
        for unit in units:
            mnemonic = "smull" if opening and unit == 0 else "smlal"
            for word, pair in np.ndindex(self._words, 2):
                low, high = self._pairs[pair][2 * word :][:2]
                places = address(INPUTS, UNIT_BYTES * unit + 4 * word), address(WEIGHTS, UNIT_BYTES * unit + 4 * pair)
                operations.append(op(f"{mnemonic} {low}, {high}, {{0}}, {{1}}", *map(Value, places)))
        return operations

    def _split(self, pair: int, spare: list[str], *, cleans: bool) -> list[list[str]]:
        """The registers with each channel's sums, two of them taken from `spare`.

        Unless it `cleans` them, only a field's worth of their bits is right.
        """
        fields, (pa, qb, *others) = self._fields, self._pairs[pair]
        pb = spare.pop()
        steps, sums, exact = [fields.middle(pb, pa, qb)], [[pa], [pb]], []
        if others:
            (qa, rb), ra = others, spare.pop()
            rounded = [f"asrs {top}, {top}, #{fields.top_shift}; adc {top}, {top}, #0" for top in (qb, rb)]
            steps += [f"sub {pb}, {qa}", fields.middle(ra, qa, rb), *rounded, f"sub {ra}, {qb}"]
            sums, exact = [[pa, qa, ra], [pb, qb, rb]], [qb, rb]
        steps += [fields.cleaned(total) for row in sums for total in row if cleans and total not in exact]
        self.routine.emit(*"; ".join(steps).split("; "))
        return sums

    def _drain(self) -> None:
        for pair in range(2):
            spare = list(self._temporaries)
            operations = [
                op(f"add {total}, {{0}}; str {total}, {slot}", Value(slot))
                for row, slots in zip(self._split(pair, spare, cleans=True), self._sums[2 * pair :], strict=False)
                for total, slot in zip(row, slots, strict=False)
            ]
            self.routine.schedule(operations, spare + list(self._pairs[0]) * pair)

    def _finish(self, table_offset_bytes: int) -> None:
        """Leaves the output pointer in r2."""
        routine, rescaler = self.routine, self._product.rescaler
        spare, finish = list(self._temporaries), partial(self._finish_channel, table_offset_bytes)
        if self._sums:
            totals = self._pairs[0] + self._pairs[1]
            for channel, slots in enumerate(self._sums):
                routine.emit(*(f"ldr {total}, {slot}" for total, slot in zip(totals, slots, strict=False)))
                finish(channel, list(totals[: self._pixels]), [*spare, *totals[self._pixels :]])
            return
        # The first pair's six sums leave two registers, and some ways to rescale need more.
        needs_more = self._words == 2 and rescaler.needs_register
        parked = {register: routine.slot() for register in self._pairs[1][:2] if needs_more}
        routine.emit(*(f"str {register}, {slot}" for register, slot in parked.items()))
        for pair in range(2):
            first, second = self._split(pair, spare, cleans=rescaler.scale_bits + self._fields.bits < 32)
            finish(2 * pair, first[: self._pixels], [*spare, *parked])
            routine.emit(*(f"ldr {register}, {slot}" for register, slot in parked.items()))
            finish(2 * pair + 1, second[: self._pixels], spare + first)
            spare, parked = [*self._temporaries, *self._pairs[0]], {}

    def _finish_channel(self, table_offset_bytes: int, channel: int, totals: list[str], spare: list[str]) -> None:
        """The first channel loads the output pointer, which then stays in r2."""
        rescaler, channels = self._product.rescaler, len(self._product.weights)
        start = table_offset_bytes + 4 * channel * rescaler.words
        bias, *row = (Value(address(WEIGHTS, start + 4 * word)) for word in range(rescaler.words))
        operations = [op(f"add {total}, {{0}}, {total}, lsl #{rescaler.scale_bits}", bias) for total in totals]
        usable = [register for register in spare if register != "r2" or not channel]
        self.routine.schedule(operations + rescaler.operations(totals, row), usable)
        self.routine.emit(*([] if channel else [f"ldr r2, {self._output}"]))
        self.routine.emit(*(f"strb {t}, {address('r2', pixel * channels + channel)}" for pixel, t in enumerate(totals)))
