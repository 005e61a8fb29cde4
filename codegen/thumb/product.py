"""The matrix product behind convolutions and dense layers, whatever the type of its numbers.

A few pixels' inputs are gathered into a tile in RAM. Weights stream from flash once for each tile, a block of
channels at a time, and each block is followed by its output parameters. The depth is counted in words of input.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from codegen.thumb.assembly import REGISTERS, Operation, Routine, Value, address, op

TILE, WEIGHTS = "r0", "r1"
WIDENING_PARAMETERS = ("const int8_t *source", "int8_t *tile", "int32_t pitch")
OUTPUT = Value(address("sp", 0))


@dataclass(frozen=True)
class Product(ABC):
    weights: np.ndarray  # channels by depth, which fills whole words of input
    pixels: int
    group_channels: int  # those that see the same inputs
    # In a strip, each pixel's inputs are adjacent, and start this far after its neighbour's.
    strip_pitch_bytes: int = field(default=0, kw_only=True)

    @property
    @abstractmethod
    def tile_pixels(self) -> int: ...

    @property
    @abstractmethod
    def block_channels(self) -> int: ...

    @abstractmethod
    def _weight_words(self) -> np.ndarray:
        """Channels by steps."""

    @abstractmethod
    def _parameter_words(self, members: np.ndarray) -> np.ndarray:
        """For each row of channels in `members`, the words that the epilogue reads."""

    @abstractmethod
    def _steps(self, pixels: int, steps: range, *, opening: bool) -> list[Operation]:
        """The multiply-adds for some words of each channel's weights."""

    @abstractmethod
    def _epilogue(self, pixels: int, first_word: int) -> list[Operation]:
        """Stores the block's results at OUTPUT."""

    @abstractmethod
    def _temporaries(self, pixels: int) -> tuple[str, ...]: ...

    def _widened(self, word: Value, place: int) -> Operation:
        return op(f"str {{0}}, {address('r1', place)}", word)

    def _prepare_widening(self, routine: Routine) -> None:
        """Nothing, where inputs go into the tile as they are."""
        return

    cell_bytes = 4  # what a word of input takes in the tile
    step_bytes = 4  # what a pixel takes in the tile for each word of weights
    result_bytes = 1
    straight_steps = 16  # what fits the 2 kB instruction cache beside the epilogue
    reads_input_directly = False

    @property
    def _holds_output(self) -> bool:
        """Whether the output pointer and a counter can stay in r2 and r3."""
        return False

    @property
    def _leading_words(self) -> int:
        """How many of a block's parameters come before its weights."""
        return 0

    @property
    def _straight_copies(self) -> int:
        """Code that runs once costs more to fetch than a short loop does to go round."""
        return 4 if self.pixels == 1 else 16

    @property
    def step_count(self) -> int:
        return self.weights[0].nbytes // 4

    @property
    def tile_bytes(self) -> int:
        return 0 if self.reads_input_directly else self.tile_pixels * self.step_count * self.step_bytes

    def weight_stream(self) -> np.ndarray:
        """One row for each block. Where the channels do not divide, the last block repeats some."""
        group, block = self.group_channels, self.block_channels
        starts = np.arange(0, len(self.weights), group)[:, None] + np.minimum(np.arange(0, group, block), group - block)
        members = starts.reshape(-1, 1) + np.arange(block)
        before, after = np.hsplit(self._parameter_words(members), [self._leading_words])
        return np.hstack([before, self._weight_words()[members].transpose(0, 2, 1).reshape(len(members), -1), after])

    def widen(self, rows: int, row_words: int, *, rows_are_pixels: bool) -> Routine:
        """Fills the tile from `rows` runs of bytes, `pitch` apart: one pixel's patch, or a pixel each."""
        routine = Routine("widen", WIDENING_PARAMETERS)
        word_bytes = self.cell_bytes * self.tile_pixels
        row_bytes = self.cell_bytes if rows_are_pixels else row_words * word_bytes
        self._prepare_widening(routine)
        if rows * row_words <= 2 * self._straight_copies:
            for row in range(rows):
                routine.emit(*(["add r0, r2"] if row else []))
                self._copy_words(routine, row_words, word_bytes, row * row_bytes)
        else:
            with routine.repeat(rows, "lr"):
                self._copy_row(routine, row_words, word_bytes, row_bytes)
        return routine

    def widen_columns(self, row_words: int, column_bytes: int) -> Routine:
        """Fills `count` columns of a strip, from runs of bytes that are `pitch` apart."""
        routine = Routine("widen", [*WIDENING_PARAMETERS, "int32_t count"])
        routine.emit("mov lr, r3")
        self._prepare_widening(routine)
        routine.emit("0:")
        self._copy_row(routine, row_words, self.cell_bytes, column_bytes)
        routine.emit("subs lr, #1", "bne 0b")
        return routine

    def _copy_words(self, routine: Routine, words: int, word_bytes: int, offset_bytes: int = 0) -> None:
        steps = [self._widened(Value(address("r0", 4 * i)), offset_bytes + i * word_bytes) for i in range(words)]
        routine.schedule(steps, REGISTERS[4 : 4 + min(words, 4)])

    def _copy_row(self, routine: Routine, words: int, word_bytes: int, row_bytes: int) -> None:
        straight = self._straight_copies
        rounds, rest = divmod(words, straight) if words >= 2 * straight else (0, words)
        if rounds:
            with routine.repeat(rounds, "r8"):
                self._copy_words(routine, straight, word_bytes)
                routine.advance("r0", straight * 4)
                routine.advance("r1", straight * word_bytes)
        self._copy_words(routine, rest, word_bytes)
        routine.emit("add r0, r2")
        routine.advance("r0", -rounds * straight * 4)
        routine.advance("r1", row_bytes - rounds * straight * word_bytes)

    def multiply(self, pixels: int) -> Routine:
        """Writes the channels from `output` up to `end` for the tile's first `pixels`."""
        routine = Routine("multiply", ["const int8_t *tile", "const int32_t *weights", "void *output", "void *end"])
        channels, temporaries = self.block_channels, self._temporaries(pixels)
        output, end = routine.slot(), routine.slot()
        routine.emit(f"str r3, {end}", "0:")
        if self._holds_output:
            counter, temporaries = "r3", temporaries[2:]
        else:
            counter = temporaries[0]
            routine.emit(f"str r2, {output}")
        lead, rounds, round_steps = self._loop_shape(pixels)
        round_bytes = round_steps * self.step_bytes * (1 if self.strip_pitch_bytes else self.tile_pixels)
        operations = self._steps(pixels, range(lead), opening=True)
        if rounds:
            routine.schedule(operations, temporaries)
            with routine.repeat(rounds, counter, on_stack=not self._holds_output):
                routine.schedule(self._steps(pixels, range(lead, lead + round_steps), opening=False), temporaries)
                routine.advance(TILE, round_bytes)
                routine.advance(WEIGHTS, round_steps * 4 * channels)
            operations = []
        routine.schedule(operations + self._epilogue(pixels, lead * channels), temporaries)
        routine.advance(TILE, -rounds * round_bytes)
        routine.advance(WEIGHTS, 4 * (channels * lead + self._parameter_words(np.arange(channels)[None]).size))
        if not self._holds_output:
            routine.emit(f"ldr r2, {output}")
        if rounds or not self._holds_output:
            routine.emit(f"ldr r3, {end}")
        routine.emit(f"adds r2, #{channels * self.result_bytes}", "cmp r2, r3", "bne 0b")
        return routine

    def _loop_shape(self, pixels: int) -> tuple[int, int, int]:
        """Steps before the loop, its rounds, and the steps in a round."""
        # The last few pixels run once, so their code is kept short.
        budget = self.straight_steps if pixels == self.tile_pixels else self.straight_steps // 2
        count = self.step_count
        if count <= budget:
            return count, 0, 0
        shapes = [(1 + (count - 1) % size, (count - 1) // size, size) for size in range(1, budget)]
        return min((s for s in shapes if s[0] + s[2] <= budget), key=lambda s: (s[1], s[0] + s[2]))
