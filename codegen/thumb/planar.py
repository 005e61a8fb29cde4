"""The int8 depthwise convolution, one channel at a time.

Each channel is first copied into a padded plane of 16-bit values. Neighbouring taps then share a word, so
SMLAD does two at once, edges need no special case, and the output can overwrite the input.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.kernels.window import Window
from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, OutOfReachError, Routine, Value, address, op
from codegen.thumb.rescaler import Rescaler

BLOCK_OUTPUTS = 6  # even, so that every block starts on a word
MAX_TAPS = 128
MAX_STRAIGHT_PRODUCTS = 150  # what fits the instruction cache beside the copy
MAX_STRAIGHT_COPIES = 48
PLANE, OUTPUT, TABLE, ROWS = "r0", "r1", "r2", "r3"
NO_TAP = -1

TapPair = tuple[int, int]  # the taps that meet the low and the high half of a word of the plane


@dataclass(frozen=True)
class PlanarFilter:
    window: Window
    weights: np.ndarray  # output channels by taps
    bias: np.ndarray  # with the input's zero point folded in
    scaling: OutputScaling

    @property
    def pitch(self) -> int:
        width = self.window.columns.padded_size
        return width + width % 2

    @property
    def plane_words(self) -> int:
        return self.window.rows.padded_size * self.pitch // 2

    @property
    def _block_outputs(self) -> int:
        width = self.window.columns.output_size
        widest = min(BLOCK_OUTPUTS + 1, MAX_OFFSET_BYTES // len(self.weights) + 1)
        return width if width <= widest else max(2, widest // 2 * 2)

    def _taps_by_word(self, output: int) -> dict[int, TapPair]:
        rows, columns = self.window.rows, self.window.columns
        words: dict[int, list[int]] = {}
        for tap, (y, x) in enumerate(np.ndindex(rows.kernel, columns.kernel)):
            place = y * rows.dilation * self.pitch + output * columns.stride + x * columns.dilation
            words.setdefault(place // 2, [NO_TAP, NO_TAP])[place % 2] = tap
        return {word: (low, high) for word, (low, high) in words.items()}

    @cached_property
    def _weight_words(self) -> list[TapPair]:
        """The pairs that some output needs. A lone tap borrows half of one, or shares a word with another."""
        if self.weights.shape[1] > MAX_TAPS:
            raise OutOfReachError
        used = [pair for output in range(min(2, self._block_outputs)) for pair in self._taps_by_word(output).values()]
        pairs = sorted({pair for pair in used if NO_TAP not in pair})
        lone = sorted(set(range(self.weights.shape[1])) - {tap for pair in pairs for tap in pair})
        return pairs + [(lone[i], lone[min(i + 1, len(lone) - 1)]) for i in range(0, len(lone), 2)]

    @cached_property
    def _rescaler(self) -> Rescaler:
        return Rescaler.of(self.scaling, self.bias, sum_bounds(self.weights), range(2, 9))

    def table(self) -> np.ndarray:
        raised = self.weights[:, np.ravel(self._weight_words)].astype(np.int16) << self._rescaler.scale_bits
        return np.hstack([self._rescaler.table, np.ascontiguousarray(raised).view(np.int32)])

    def routine(self, input_channels: int) -> Routine:
        routine = Routine(
            "depthwise", ["int32_t *plane", "int8_t *output", "const int32_t *table", "const int8_t *input"]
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
                steps.append(op(f"strh {{0}}, {address(target, 2 * (y * self.pitch + x))}", value))
            routine.schedule(steps, REGISTERS[7:])

        routine.emit(f"mov {target}, {PLANE}")
        routine.advance(target, 2 * (rows.padding * self.pitch + columns.padding))
        reach = min(MAX_STRAIGHT_COPIES, MAX_OFFSET_BYTES // channels + 1)
        height, width = rows.used_size, columns.used_size
        band = max(n for n in range(1, reach + 1) if n == 1 or (height % n == 0 and n * columns.input_size <= reach))
        rounds, rest = divmod(width, reach) if width > reach else (0, width)
        with routine.repeat(height // band, ROWS):
            if rounds:
                with routine.repeat(rounds, "r6"):
                    copy(1, reach)
                    routine.advance(source, reach * channels)
                    routine.advance(target, 2 * reach)
            copy(band, rest)
            if height > band:
                routine.advance(source, (band * columns.input_size - rounds * reach) * channels)
                routine.advance(target, 2 * (band * self.pitch - rounds * reach))

    def _filter_channel(self, routine: Routine) -> None:
        rows, columns = self.window.rows, self.window.columns
        channels, block = len(self.weights), self._block_outputs
        blocks, rest = divmod(columns.output_size, block)
        table = [address(TABLE, 4 * word) for word in range(self._rescaler.words + len(self._weight_words))]
        if rows.output_size * (blocks + bool(rest)) > 2:  # flash costs two more cycles for every read
            slots = [routine.slot() for _ in table]
            copies = [op(f"str {{0}}, {slot}", Value(place)) for slot, place in zip(slots, table, strict=True)]
            routine.schedule(copies, REGISTERS[4:])
            table = slots
        straight = columns.output_size * len(self._taps_by_word(0)) <= MAX_STRAIGHT_PRODUCTS
        straight &= columns.output_size * channels <= MAX_OFFSET_BYTES
        looped = 0 if straight or blocks == 1 else blocks * block
        with routine.repeat(rows.output_size, ROWS):
            if looped:
                with routine.repeat(blocks, "r4", on_stack=True):
                    self._block(routine, range(block), table)
                    routine.advance(PLANE, 2 * block * columns.stride)
                    routine.advance(OUTPUT, block * channels)
            remaining = columns.output_size - looped
            for start in range(0, remaining, block):
                self._block(routine, range(start, min(start + block, remaining)), table)
            routine.advance(PLANE, 2 * (rows.stride * self.pitch - looped * columns.stride))
            routine.advance(OUTPUT, remaining * channels)
        routine.advance(PLANE, -2 * rows.output_size * rows.stride * self.pitch)
        routine.advance(OUTPUT, 1 - rows.output_size * columns.output_size * channels)
        routine.advance(TABLE, 4 * len(table))

    def _block(self, routine: Routine, outputs: range, table: list[str]) -> None:
        sums = dict(zip(outputs, REGISTERS[::-1], strict=False))
        temporaries = REGISTERS[4 : -len(outputs)]
        bias, *others = map(Value, table[: self._rescaler.words])
        products = [
            (self._weight_for(pair), word, sums[output])
            for output in outputs
            for word, pair in self._taps_by_word(output).items()
        ]
        steps: list[Operation] = []
        started: set[str] = set()
        for (index, mnemonic), word, total in sorted(products, key=lambda p: (p[0][0] // 2, p[1])):
            weight, inputs = Value(table[self._rescaler.words + index]), Value(address(PLANE, 4 * word))
            addend = total if total in started else bias
            steps.append(op(f"{mnemonic} {{0}}, {{1}}, {{2}}, {{3}}", total, inputs, weight, addend))
            started.add(total)
        steps += self._rescaler.operations(list(sums.values()), others)
        steps += [op(f"strb {{0}}, {address(OUTPUT, x * len(self.weights))}", total) for x, total in sums.items()]
        routine.schedule(steps, temporaries)

    def _weight_for(self, pair: TapPair) -> tuple[int, str]:
        """Which weight word serves `pair`, and through which instruction."""
        if NO_TAP not in pair:
            return self._weight_words.index(pair), "smlad"
        tap = max(pair)
        index = next(i for i, word in enumerate(self._weight_words) if tap in word)
        return index, "smla" + "bt"[pair.index(tap)] + "bt"[self._weight_words[index].index(tap)]
