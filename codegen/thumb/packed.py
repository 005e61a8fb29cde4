"""The int8 convolution with four products in each multiplication, in the fields of fields.py.

A word holds two neighbouring inputs, or two neighbouring taps in reverse. The middle field is then an output. The top
one, with the bottom one of the next accumulator, is the output after it.

A *line* is outputs that follow each other in this way. With a stride, its taps and inputs split into *phases*. A *unit*
is what one input channel adds in one row of the kernel. A *tile* is two accumulators for each of two channels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.kernels.window import Axis
from codegen.thumb.fields import Fields
from codegen.thumb.rescaler import Rescaler

BLOCK_CHANNELS = 2

TapPair = tuple[int, int | None]  # the taps in the low and the high part of a word
PixelPair = tuple[int | None, int | None]  # likewise; None is padding


@dataclass(frozen=True)
class Line:
    first: int
    count: int

    @property
    def skipped_fields(self) -> int:
        """Before the first output. The last one is the middle of an accumulator."""
        return 2 - self.count % 2

    @property
    def accumulators(self) -> int:
        return self.count // 2 + 1


@dataclass(frozen=True)
class PackedFilter:
    columns: Axis
    weights: np.ndarray  # channels by units by the taps of a row
    bias: np.ndarray  # with the input's zero point folded in
    scaling: OutputScaling

    @property
    def output_step(self) -> int:
        """From one output of a line to the next."""
        return self.columns.dilation // math.gcd(self.columns.stride, self.columns.dilation)

    @cached_property
    def phases(self) -> list[list[TapPair]]:
        """An odd tap comes first, and has the low part of a word to itself."""
        count, kernel = self.output_step * self.columns.stride // self.columns.dilation, self.columns.kernel
        phases = []
        for phase in range(min(count, kernel)):
            taps = list(range(phase, kernel, count))
            odd = len(taps) % 2
            lone: list[TapPair] = [(taps[0], None)] if odd else []
            phases.append([*lone, *zip(taps[odd + 1 :: 2], taps[odd::2], strict=True)])
        return phases

    @cached_property
    def tap_pairs(self) -> list[TapPair]:
        return [pair for phase in self.phases for pair in phase]

    @property
    def units(self) -> int:
        return self.weights.shape[1]

    @property
    def unit_weight_words(self) -> int:
        return BLOCK_CHANNELS * len(self.tap_pairs)

    def phase_words(self, line: Line) -> list[int]:
        return [line.accumulators + len(phase) - 1 for phase in self.phases]

    def pixel_pairs(self, line: Line) -> list[list[PixelPair]]:
        """For each phase, the input columns in each word of a unit."""
        axis, phases = self.columns, []
        for index, (phase, words) in enumerate(zip(self.phases, self.phase_words(line), strict=True)):
            places = np.arange(2 * words) + 1 - line.skipped_fields - (phase[0][1] is None)
            pixels = (line.first + places * self.output_step) * axis.stride + index * axis.dilation - axis.padding
            inside = [pixel if 0 <= pixel < axis.input_size else None for pixel in pixels.tolist()]
            phases.append(list(zip(inside[::2], inside[1::2], strict=True)))
        return phases

    @cached_property
    def fields(self) -> Fields:
        return Fields(self.weights, self.weights[:, :, [high for _, high in self.tap_pairs if high is not None]])

    @cached_property
    def rescaler(self) -> Rescaler:
        bounds = sum_bounds(self.weights.reshape(len(self.weights), -1))
        return Rescaler.of(self.scaling, self.bias, bounds, range(2, 33 - self.fields.bits))

    @property
    def members(self) -> np.ndarray:
        """The channels of each block. Where they are odd, the last block repeats one."""
        firsts = np.minimum(np.arange(0, len(self.weights), BLOCK_CHANNELS), len(self.weights) - BLOCK_CHANNELS)
        return firsts[:, None] + np.arange(BLOCK_CHANNELS)
