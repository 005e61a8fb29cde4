"""The int8 depthwise convolution with four products in each multiplication, in the words of packed.py.

One channel at a time is packed into a *plane*, which has the words of every line for each row of the padded input.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from codegen.kernels.window import Axis
from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, Routine, Value, address, op
from codegen.thumb.packed import Line, PackedFilter
from codegen.thumb.packed_operands import ZERO_POINT, RowPacker, first_pixel

PLANE, OUTPUT = "r0", "r1"
MAX_STRAIGHT_WORK = 130  # products and outputs of a row: what fits the instruction cache beside the packing


@dataclass(frozen=True)
class PlaneFilter:
    """Its rows may be the image's columns. Each pitch is the bytes from row to row, and from column to column."""

    packed: PackedFilter
    rows: Axis
    input_pitches: tuple[int, int]
    output_pitches: tuple[int, int]
    zero_point: int
    block_accumulators: int

    @cached_property
    def lines(self) -> list[Line]:
        width, step = self.packed.columns.output_size, self.packed.output_step
        return [Line(first, len(range(first, width, step))) for first in range(min(step, width))]

    @property
    def row_words(self) -> int:
        return sum(sum(self.packed.phase_words(line)) for line in self.lines)

    @property
    def plane_words(self) -> int:
        return self.rows.padded_size * self.row_words

    @property
    def row_products(self) -> int:
        return self.packed.units * len(self.packed.tap_pairs) * sum(line.accumulators for line in self.lines)

    def table(self) -> np.ndarray:
        """A row for each channel: its rescaler's words, and its taps."""
        taps, bits = self.packed.weights.astype(np.int32), self.packed.fields.bits
        words = [
            taps[..., low] + (0 if high is None else taps[..., high] << bits) for low, high in self.packed.tap_pairs
        ]
        return np.hstack([self.packed.rescaler.table, np.stack(words, axis=-1).reshape(len(taps), -1)])

    def routine(self) -> Routine:
        parameters = ["const int8_t *input", "int8_t *output", "const int32_t *table", "int32_t *plane"]
        return _PlaneCode(self, Routine("depthwise_packed", parameters, "r2")).routine


class _PlaneCode:
    def __init__(self, plane: PlaneFilter, routine: Routine) -> None:
        self.routine, self._plane, self._packed = routine, plane, plane.packed
        packed, rows = plane.packed, plane.rows
        slots = source, output, table, start = [routine.slot() for _ in range(4)]
        self._carry = routine.slot()
        self._table = [routine.slot() for _ in range(packed.rescaler.words + packed.units * len(packed.tap_pairs))]
        origin = min(first_pixel(packed, line) for line in plane.lines)
        routine.advance("r0", origin * plane.input_pitches[1])
        routine.emit(*(f"str {register}, {slot}" for register, slot in zip(REGISTERS, slots, strict=False)))
        with routine.repeat(len(packed.weights), "r3", on_stack=True):
            routine.emit(f"ldr r2, {table}", f"ldr r0, {source}", f"ldr r1, {start}")
            copies = [op(f"str {{0}}, {slot}", Value(address("r2", 4 * i))) for i, slot in enumerate(self._table)]
            routine.schedule(copies, REGISTERS[3:])
            routine.advance("r2", 4 * len(self._table))
            routine.emit(f"str r2, {table}", "adds r3, r0, #1", f"str r3, {source}")
            routine.advance("r1", 4 * rows.padding * plane.row_words)
            self._pack(origin)
            routine.emit(
                f"ldr {OUTPUT}, {output}", f"ldr {PLANE}, {start}", f"adds r2, {OUTPUT}, #1", f"str r2, {output}"
            )
            with routine.repeat(rows.output_size, "r2", on_stack=True):
                self._filter_row()

    def _pack(self, origin: int) -> None:
        plane, routine = self._plane, self.routine
        routine.emit(f"mov {ZERO_POINT}, #{plane.zero_point}")
        with routine.repeat(plane.rows.used_size, "r2"):
            packer = RowPacker(routine, plane.packed, plane.input_pitches[1], origin)
            for line in plane.lines:
                packer.pack(line)
            if plane.rows.used_size > 1:
                packer.leave_source(plane.input_pitches[0])

    def _filter_row(self) -> None:
        plane, start_word = self._plane, 0
        self._word = self._output_bytes = 0  # how far the two pointers have moved
        for line in plane.lines:
            self._filter_line(line, start_word)
            start_word += sum(plane.packed.phase_words(line))
        if plane.rows.output_size > 1:
            self._move_to(plane.rows.stride * plane.row_words, plane.output_pitches[0])

    def _move_to(self, word: int, output_bytes: int) -> None:
        self.routine.advance(PLANE, 4 * (word - self._word))
        self.routine.advance(OUTPUT, output_bytes - self._output_bytes)
        self._word, self._output_bytes = word, output_bytes

    def _place(self, line: Line, field: int) -> int:
        """Of the output that a field gives. Each accumulator has two, besides its top one."""
        column = line.first + (field - line.skipped_fields) * self._packed.output_step
        return column * self._plane.output_pitches[1]

    def _filter_line(self, line: Line, start_word: int) -> None:
        """The first block takes the accumulators that do not fill one, so that all the others are alike."""
        plane, size = self._plane, self._plane.block_accumulators
        rounds, rest = divmod(line.accumulators - 1, size)
        first = range(rest + 1)
        is_straight = plane.row_products + plane.packed.columns.output_size <= MAX_STRAIGHT_WORK or rounds < 2
        if is_straight and self._place(line, 2 * line.accumulators - 1) <= MAX_OFFSET_BYTES:
            blocks = np.array_split(np.arange(line.accumulators), rounds + 1)
            self._blocks(line, start_word, [range(block[0], block[-1] + 1) for block in blocks])
            return
        self._move_to(self._word, self._place(line, line.skipped_fields))
        self._blocks(line, start_word, [first], passes_carry=True)
        if rounds:
            word, output_bytes = start_word + len(first), self._place(line, 2 * len(first))
            round_bytes = self._place(line, 2 * size) - self._place(line, 0)
            self._move_to(word, output_bytes)
            with self.routine.repeat(rounds, "r2", on_stack=True):
                self._blocks(line, start_word, [range(len(first), len(first) + size)], passes_carry=True)
                self._move_to(word + size, output_bytes + round_bytes)
            self._word, self._output_bytes = word + rounds * size, output_bytes + rounds * round_bytes

    def _blocks(self, line: Line, start_word: int, blocks: list[range], *, passes_carry: bool = False) -> None:
        """A high word carries its top field to the next accumulator, and across a loop it goes through the stack."""
        operations, carry = [], Value(self._carry)
        for block in blocks:
            sums = {index: (Value(key=(index, "low")), Value(key=(index, "high"))) for index in block}
            operations += self._products(line, start_word, sums)
            for index, (low, high) in sums.items():
                operations += self._finish(line, index, low, high, carry)
                carry = high
        if passes_carry:
            operations.append(op(f"str {{0}}, {self._carry}", carry))
        self.routine.schedule(operations, REGISTERS[2:])

    def _products(self, line: Line, start_word: int, sums: dict[int, tuple[Value, Value]]) -> list[Operation]:
        packed, plane, operations, started = self._packed, self._plane, [], set()
        taps = iter(self._table[packed.rescaler.words :])
        for row in range(packed.units):
            starts = accumulate(
                packed.phase_words(line), initial=start_word + row * plane.rows.dilation * plane.row_words
            )
            for phase, start in zip(packed.phases, starts, strict=False):
                words = [Value(next(taps)) for _ in phase]
                terms = [(pair, index) for pair in range(len(phase)) for index in sums]
                if len(phase) < len(sums):  # then it takes fewer registers to hold the taps than the inputs
                    terms.sort(key=sum)
                for pair, index in terms:
                    # Of a first accumulator without outputs, only the top field counts.
                    if index or line.skipped_fields < 2 or phase[pair][1] is not None:
                        inputs = Value(address(PLANE, 4 * (start + pair + index - self._word)))
                        mnemonic = "smlal" if index in started else "smull"
                        operations.append(
                            op(f"{mnemonic} {{0}}, {{1}}, {{2}}, {{3}}", *sums[index], inputs, words[pair])
                        )
                        started.add(index)
        return operations

    def _finish(self, line: Line, index: int, low: Value, high: Value, carry: Value) -> list[Operation]:
        """Raising a sum for the rescaler also drops the bits above its field."""
        fields, rescaler = self._packed.fields, self._packed.rescaler
        bias, *row = map(Value, self._table[: rescaler.words])
        operations, totals = [], {}
        if 2 * index + 1 >= line.skipped_fields:
            totals[2 * index + 1] = middle = Value(key=(index, "middle"))
            operations.append(op(fields.middle("{0}", "{1}", "{2}"), middle, low, high))
        if index:
            totals[2 * index] = low
            operations.append(op(f"asrs {{0}}, {{0}}, #{fields.top_shift}; adc {{1}}, {{1}}, {{0}}", carry, low))
        for field, total in totals.items():
            operations.append(op(f"add {{0}}, {{1}}, {{0}}, lsl #{rescaler.scale_bits}", total, bias))
            operations += rescaler.operations([total], row)
            operations.append(
                op(f"strb {{0}}, {address(OUTPUT, self._place(line, field) - self._output_bytes)}", total)
            )
        return operations
