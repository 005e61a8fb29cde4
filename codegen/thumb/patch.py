"""The int8 depthwise convolution of a patch of outputs, straight from the input, one channel after the other.

The code for a patch has no loop but that over the channels, so it knows where the padding is. A `Plan` says how the
few registers are spent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from codegen.kernels.window import Axis, Window
from codegen.thumb.assembly import REGISTERS, Operation, OutOfReachError, Routine, Value, address, op
from codegen.thumb.planar import NO_TAP, TapPair, weight_for, weight_words
from codegen.thumb.rescaler import Rescaler

INPUT, OUTPUT, TABLE = "r0", "r1", "r2"
LEAST_TEMPORARIES = 3

Pixel = tuple[int, int]


def runs_of_outputs(axis: Axis, rows: range, columns: range) -> list[list[Pixel]]:
    """Those of a run share inputs along `axis`. They are stored in this order."""
    step = axis.dilation if axis.stride == 1 else 1
    return [[(y, x) for x in columns[first::step]] for y in rows for first in range(min(step, len(columns)))]


class Plan(NamedTuple):
    pairs: Literal["none", "columns", "rows"]  # which neighbours are joined in a word, for SMLAD
    holds: Literal["nothing", "weights", "all"]  # of a channel's table, in registers
    block: int  # outputs whose sums grow together
    keeps_words: bool  # from one block to the next


class _Term(NamedTuple):
    word: tuple[Pixel, ...]  # of the padded input
    taps: TapPair
    output: Pixel


@dataclass(frozen=True)
class PatchFilter:
    window: Window
    weights: np.ndarray  # channels by taps
    zero_point: int
    rescaler: Rescaler
    plan: Plan

    def _terms(self, output: Pixel, left: int) -> list[_Term]:
        """Words of two columns are counted from those of the output at `left`."""
        rows, columns = self.window.rows, self.window.columns
        words: dict[tuple[Pixel, ...], list[int]] = {}
        for tap, (row, column) in enumerate(np.ndindex(rows.kernel, columns.kernel)):
            y, x = output[0] * rows.stride + row * rows.dilation, output[1] * columns.stride + column * columns.dilation
            half, word = 0, list[Pixel]([(y, x)])
            if self.plan.pairs == "columns":
                half = (x - left * columns.stride) // columns.dilation % 2
                word = [(y, x + (side - half) * columns.dilation) for side in range(2)]
            elif self.plan.pairs == "rows" and row < rows.kernel // 2 * 2:
                half = row % 2
                word = [(y + (side - half) * rows.dilation, x) for side in range(2)]
            words.setdefault(tuple(word), [NO_TAP, NO_TAP])[half] = tap
        return [_Term(word, (low, high), output) for word, (low, high) in words.items()]

    @cached_property
    def weight_pairs(self) -> list[TapPair]:
        columns = self.window.columns
        outputs = range(min(2 * columns.dilation, columns.output_size))
        return weight_words([term.taps for x in outputs for term in self._terms((0, x), 0)], self.window.taps)

    def table(self) -> np.ndarray:
        raised = self.weights[:, np.ravel(self.weight_pairs)].astype(np.int16) << self.rescaler.scale_bits
        return np.hstack([self.rescaler.table, np.ascontiguousarray(raised).view(np.int32)])

    def routine(self, rows: range, columns: range) -> Routine:
        """`input` is the first pixel that the patch reads, and `output` the first that it writes."""
        routine = Routine("depthwise", ["const int8_t *input", "int8_t *output", "const int32_t *table"], TABLE)
        size = self.plan.block
        runs = runs_of_outputs(self.window.columns, rows, columns)
        blocks = [run[start : start + size] for run in runs for start in range(0, len(run), size)]
        place, end = routine.slot(), routine.slot()
        routine.emit("mov r3, r1")
        routine.advance("r3", len(self.weights))
        routine.emit(f"str r3, {end}", "0:")
        with routine.counted(len(self.weights)):
            table, temporaries = self._fetch_table(routine, place)
            terms = [[term for output in block for term in self._terms(output, columns[0])] for block in blocks]
            operations = _PatchCode(self, table, (rows[0], columns[0]), terms).operations
            routine.schedule(operations, temporaries, result_registers=1)
            routine.emit(f"ldr {TABLE}, {place}", f"ldr r3, {end}", f"adds {INPUT}, #1", f"adds {OUTPUT}, #1")
            routine.emit(f"cmp {OUTPUT}, r3", "bne 0b")
        return routine

    def _fetch_table(self, routine: Routine, place: str) -> tuple[list[Value | str], Sequence[str]]:
        """Where each word of a channel's table then is, and the registers that are left."""
        count = self.rescaler.words + len(self.weight_pairs)
        first_held = {"nothing": count, "weights": self.rescaler.words, "all": 0}[self.plan.holds]
        free_count = len(REGISTERS) - (count - first_held)
        if free_count < 2 + LEAST_TEMPORARIES:
            raise OutOfReachError
        slots, held = [routine.slot() for _ in range(first_held)], REGISTERS[free_count:]
        copies = [op(f"str {{0}}, {slot}", Value(address(TABLE, 4 * word))) for word, slot in enumerate(slots)]
        routine.emit(*(f"ldr {name}, {address(TABLE, 4 * word)}" for word, name in enumerate(held, first_held)))
        routine.schedule(copies, REGISTERS[3:free_count])
        routine.advance(TABLE, 4 * count)
        routine.emit(f"str {TABLE}, {place}")
        return [*map(Value, slots), *held], REGISTERS[2:free_count]


class _PatchCode:
    def __init__(self, patch: PatchFilter, table: list[Value | str], corner: Pixel, blocks: list[list[_Term]]) -> None:
        self._patch, self._table, self._corner = patch, table, corner
        self.operations: list[Operation] = []
        self._words: dict[tuple[Pixel | None, ...], Value] = {}
        self._scope = 0
        for terms in blocks:
            if not patch.plan.keeps_words or not self._scope:
                self._start_scope([t for block in blocks for t in block] if patch.plan.keeps_words else terms)
            self._block(terms)

    def _start_scope(self, terms: list[_Term]) -> None:
        self._scope += 1
        self._words.clear()
        self._joined = {term.word for term in terms if NO_TAP not in term.taps}

    def _block(self, terms: list[_Term]) -> None:
        patch, pairs = self._patch, self._patch.weight_pairs
        if patch.plan.holds == "nothing":
            terms = sorted(terms, key=lambda term: (min(tap for tap in term.taps if tap != NO_TAP) // 2, term.word))
        else:
            terms = sorted(terms, key=lambda term: term.word[0][::-1])
        last_terms = {term.output: term for term in terms}
        sums: dict[Pixel, Value] = {}
        for term in terms:
            word, taps = self._word(term)
            index, mnemonic = weight_for(taps, pairs)
            addend = sums.get(term.output, self._table[0])
            total = sums.setdefault(term.output, Value(key=term.output))
            weights = self._table[patch.rescaler.words + index]
            self.operations.append(op(f"{mnemonic} {{0}}, {{1}}, {{2}}, {{3}}", total, word, weights, addend))
            if patch.plan.holds == "all" and term is last_terms[term.output]:
                self._finish({term.output: sums.pop(term.output)})
        if sums:
            self._finish(sums)

    def _finish(self, sums: dict[Pixel, Value]) -> None:
        patch, (top, left) = self._patch, self._corner
        self.operations += patch.rescaler.operations(list(sums.values()), self._table[1 : patch.rescaler.words])
        for (y, x), total in sums.items():
            offset = ((y - top) * patch.window.columns.output_size + x - left) * len(patch.weights)
            self.operations.append(op(f"strb {{0}}, {address(OUTPUT, offset)}", total))

    def _word(self, term: _Term) -> tuple[Value, TapPair]:
        """The inputs of a term, and the taps that meet their halves."""
        if term.word not in self._joined:
            return self._byte(term.word[term.taps[0] == NO_TAP]), (max(term.taps), NO_TAP)
        if term.word not in self._words:
            low, high = (self._byte(pixel, (term.word, self._scope, side)) for side, pixel in enumerate(term.word))
            self.operations.append(op("pkhbt {0}, {0}, {1}, lsl #16", low, high))
            self._words[term.word] = low
        return self._words[term.word], term.taps

    def _byte(self, pixel: Pixel, key: object = None) -> Value:
        patch, rows, columns = self._patch, self._patch.window.rows, self._patch.window.columns
        y, x = pixel[0] - rows.padding, pixel[1] - columns.padding
        if not (0 <= y < rows.input_size and 0 <= x < columns.input_size):
            return Value(f"#{patch.zero_point}", "mov", key)
        top, left = rows.first_read(self._corner[0]), columns.first_read(self._corner[1])
        return Value(address(INPUT, ((y - top) * columns.input_size + x - left) * len(patch.weights)), "ldrsb", key)
