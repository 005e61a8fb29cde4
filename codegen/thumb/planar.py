"""The int8 depthwise convolution, one channel at a time.

Each channel is first copied into a padded plane of 16-bit values. Neighbouring taps then share a word, so
SMLAD does two at once, edges need no special case, and the output can overwrite the input.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.window import Window
from codegen.memory_plan import align
from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, OutOfReachError, Routine, Value, address, op
from codegen.thumb.rescaler import Rescaler

BLOCK_OUTPUTS = (6, 8)  # even, so that every block starts on a word
MAX_BLOCK_OUTPUTS = 8
MAX_TAPS = 128
MAX_CLASSES = 4
MAX_STRAIGHT_PRODUCTS = 150  # what fits the instruction cache beside the copy
MAX_STRAIGHT_COPIES = 48
PLANE, OUTPUT, TABLE, ROWS = "r0", "r1", "r2", "r3"
NO_TAP = -1

TapPair = tuple[int, int]  # the taps that meet the low and the high half of a word of the plane


def weight_words(used: Iterable[TapPair], taps: int) -> list[TapPair]:
    """The pairs that some output needs. A lone tap borrows half of one, or shares a word with another."""
    pairs = sorted({pair for pair in used if NO_TAP not in pair})
    lone = sorted(set(range(taps)) - {tap for pair in pairs for tap in pair})
    return pairs + [(lone[i], lone[min(i + 1, len(lone) - 1)]) for i in range(0, len(lone), 2)]


def weight_for(pair: TapPair, words: list[TapPair]) -> tuple[int, str]:
    """Which of the weight `words` serves `pair`, and through which instruction."""
    if NO_TAP not in pair:
        return words.index(pair), "smlad"
    tap = max(pair)
    index = next(i for i, word in enumerate(words) if tap in word)
    return index, "smla" + "bt"[pair.index(tap)] + "bt"[words[index].index(tap)]


@dataclass(frozen=True)
class PlanarFilter:
    window: Window
    weights: np.ndarray  # output channels by taps
    rescaler: Rescaler
    block_outputs: int  # at most

    @property
    def _classes(self) -> int:
        """Columns that are a dilation apart form a class, and are stored side by side."""
        columns = self.window.columns
        return columns.dilation if columns.stride == 1 and columns.dilation <= MAX_CLASSES else 1

    @property
    def _class_pitch(self) -> int:
        return align(-(-self.window.columns.padded_size // self._classes), 2)

    @property
    def pitch(self) -> int:
        return self._classes * self._class_pitch

    def _place(self, column: int) -> int:
        return column % self._classes * self._class_pitch + column // self._classes

    @property
    def plane_words(self) -> int:
        return self.window.rows.padded_size * self.pitch // 2

    def _blocks(self, count: int) -> tuple[int, int]:
        """The outputs in a block, and how many blocks are worth a loop."""
        step_bytes = self._classes * len(self.weights)
        widest = min(MAX_BLOCK_OUTPUTS, self.block_outputs + 1, MAX_OFFSET_BYTES // step_bytes + 1)
        if count <= widest:
            return count, 0
        block, width = max(2, widest // 2 * 2), self.window.columns.output_size
        is_straight = width * len(self._taps_by_word(0)) <= MAX_STRAIGHT_PRODUCTS
        is_straight &= width * len(self.weights) <= MAX_OFFSET_BYTES
        return block, 0 if is_straight else count // block

    def _taps_by_word(self, output: int) -> dict[int, TapPair]:
        rows, columns = self.window.rows, self.window.columns
        words: dict[int, list[int]] = {}
        for tap, (y, x) in enumerate(np.ndindex(rows.kernel, columns.kernel)):
            place = y * rows.dilation * self.pitch + output * columns.stride + x * columns.dilation // self._classes
            words.setdefault(place // 2, [NO_TAP, NO_TAP])[place % 2] = tap
        return {word: (low, high) for word, (low, high) in words.items()}

    @cached_property
    def _weight_words(self) -> list[TapPair]:
        if self.weights.shape[1] > MAX_TAPS:
            raise OutOfReachError
        used = [
            pair
            for output in range(min(2, self.window.columns.output_size))
            for pair in self._taps_by_word(output).values()
        ]
        return weight_words(used, self.weights.shape[1])

    def table(self) -> np.ndarray:
        raised = self.weights[:, np.ravel(self._weight_words)].astype(np.int16) << self.rescaler.scale_bits
        return np.hstack([self.rescaler.table, np.ascontiguousarray(raised).view(np.int32)])

    def routine(self, input_channels: int) -> Routine:
        routine = Routine(
            "depthwise", ["int32_t *plane", "int8_t *output", "const int32_t *table", "const int8_t *input"], TABLE
        )
        multiplier = len(self.weights) // input_channels
        input_slot = routine.slot()
        routine.emit(f"str r3, {input_slot}")
        with routine.repeat(input_channels, "r4", on_stack=True):
            routine.emit(f"ldr r4, {input_slot}", "adds r5, r4, #1", f"str r5, {input_slot}")
            self._copy_channel(routine, input_channels)
            with routine.repeat(multiplier, "r4", on_stack=True):
                self._filter_channel(routine)
        return routine

    def _copy_channel(self, routine: Routine, channels: int) -> None:
        rows, columns = self.window.rows, self.window.columns
        source, target = "r4", "r5"

        def copy(height: int, width: int) -> None:
            steps = []
            for y, x in np.ndindex(height, width):
                value = Value(address(source, (y * columns.input_size + x) * channels), "ldrsb")
                steps.append(
                    op(f"strh {{0}}, {address(target, 2 * (y * self.pitch + self._place(columns.padding + x)))}", value)
                )
            routine.schedule(steps, REGISTERS[7:])

        routine.emit(f"mov {target}, {PLANE}")
        routine.advance(target, 2 * rows.padding * self.pitch)
        reach = min(MAX_STRAIGHT_COPIES, MAX_OFFSET_BYTES // channels + 1)
        reach = max(1, reach // self._classes) * self._classes
        height, width = rows.used_size, columns.used_size
        band = max(n for n in range(1, reach + 1) if n == 1 or (height % n == 0 and n * columns.input_size <= reach))
        rounds, rest = divmod(width, reach) if width > reach else (0, width)
        with routine.repeat(height // band, ROWS):
            if rounds:
                with routine.repeat(rounds, "r6"):
                    copy(1, reach)
                    routine.advance(source, reach * channels)
                    routine.advance(target, 2 * reach // self._classes)
            copy(band, rest)
            if height > band:
                routine.advance(source, (band * columns.input_size - rounds * reach) * channels)
                routine.advance(target, 2 * (band * self.pitch - rounds * reach // self._classes))

    def _filter_channel(self, routine: Routine) -> None:
        rows, columns, channels = self.window.rows, self.window.columns, len(self.weights)
        table = [address(TABLE, 4 * word) for word in range(self.rescaler.words + len(self._weight_words))]
        registers, place = REGISTERS[3:], routine.slot()
        is_copied = rows.output_size * columns.output_size > 2 * self.block_outputs
        if is_copied:  # flash costs two more cycles for every read
            slots = [routine.slot() for _ in table]
            copies = [op(f"str {{0}}, {slot}", Value(source)) for slot, source in zip(slots, table, strict=True)]
            routine.schedule(copies, registers)
            routine.emit(f"str {TABLE}, {place}")
            table, registers = slots, REGISTERS[2:]
        with routine.repeat(rows.output_size, "r4", on_stack=True):
            self._filter_row(routine, table, registers)
        routine.emit(*([f"ldr {TABLE}, {place}"] if is_copied else []))
        routine.advance(PLANE, -2 * rows.output_size * rows.stride * self.pitch)
        routine.advance(OUTPUT, 1 - rows.output_size * columns.output_size * channels)
        routine.advance(TABLE, 4 * len(table))

    def _filter_row(self, routine: Routine, table: list[str], registers: Sequence[str]) -> None:
        rows, columns, channels = self.window.rows, self.window.columns, len(self.weights)
        place = column = 0  # where the two pointers are
        for first in range(min(self._classes, columns.output_size)):
            routine.advance(PLANE, 2 * (self._place(first) - place))
            routine.advance(OUTPUT, (first - column) * channels)
            count = len(range(first, columns.output_size, self._classes))
            block, rounds = self._blocks(count)
            if rounds:
                with routine.repeat(rounds, "r4", on_stack=True):
                    self._block(routine, range(block), table, registers)
                    routine.advance(PLANE, 2 * block * columns.stride)
                    routine.advance(OUTPUT, block * self._classes * channels)
            remaining = count - rounds * block
            for start in range(0, remaining, block):
                self._block(routine, range(start, min(start + block, remaining)), table, registers)
            place, column = self._place(first) + rounds * block * columns.stride, first + rounds * block * self._classes
        routine.advance(PLANE, 2 * (rows.stride * self.pitch - place))
        routine.advance(OUTPUT, (columns.output_size - column) * channels)

    def _block(self, routine: Routine, outputs: range, table: list[str], registers: Sequence[str]) -> None:
        sums = dict(zip(outputs, registers[::-1], strict=False))
        temporaries, step_bytes = registers[: -len(outputs)], self._classes * len(self.weights)
        bias, *others = map(Value, table[: self.rescaler.words])
        products = [
            (weight_for(pair, self._weight_words), word, sums[output])
            for output in outputs
            for word, pair in self._taps_by_word(output).items()
        ]
        steps: list[Operation] = []
        started: set[str] = set()
        for (index, mnemonic), word, total in sorted(products, key=lambda p: (p[0][0] // 2, p[1])):
            weight, inputs = Value(table[self.rescaler.words + index]), Value(address(PLANE, 4 * word))
            addend = total if total in started else bias
            steps.append(op(f"{mnemonic} {{0}}, {{1}}, {{2}}, {{3}}", total, inputs, weight, addend))
            started.add(total)
        steps += self.rescaler.operations(list(sums.values()), others)
        steps += [op(f"strb {{0}}, {address(OUTPUT, x * step_bytes)}", total) for x, total in sums.items()]
        routine.schedule(steps, temporaries)
