"""The int8 convolution with four products in each multiplication.

A word holds two neighbouring inputs, or two neighbouring taps, a *field* apart. SMLAL then adds to three fields:

    (x0 + x1 * F) * (w1 + w0 * F) = x0 * w1 + (x0 * w0 + x1 * w1) * F + x1 * w0 * F * F.

The middle one is an output. The top one, with the bottom one of the next accumulator, is the output after it. The
weights prove how long no field can overflow, and then the accumulators are drained into plain sums.

A *line* is outputs that follow each other in this way. With a stride, its taps and inputs split into *phases*. A *unit*
is what one input channel adds in one row of the kernel. A *tile* is two accumulators for each of two channels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.kernels.window import Axis
from codegen.thumb.rescaler import Rescaler

BLOCK_CHANNELS = 2
FIELD_BITS = (21, 22)
LARGEST_INPUT = 128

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
    def _running_bounds(self) -> np.ndarray:
        """The most that the units so far can add to a middle and to a top field, for each channel."""
        sizes = LARGEST_INPUT * np.abs(self.weights, dtype=np.int64)
        high_taps = [high for _, high in self.tap_pairs if high is not None]
        by_unit = np.array([sizes.sum(axis=2), sizes[:, :, high_taps].sum(axis=2)])
        return np.pad(by_unit.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))

    def _load(self, edges: list[int], field_bits: int) -> float:
        """The greatest share of its range that a field can need between `edges`, which count units."""
        middle, top = np.diff(self._running_bounds[:, :, edges]).max(axis=(1, 2))
        return max((middle + 1) / 2 ** (field_bits - 1), (top + 2) / 2 ** (63 - 2 * field_bits))

    @cached_property
    def field_bits(self) -> int:
        return min(FIELD_BITS, key=lambda bits: max(1.0, self._load([0, self.units], bits)))

    @cached_property
    def least_drains(self) -> int:
        """1 if the fields hold a whole sum."""
        return math.ceil(self._load([0, self.units], self.field_bits))

    def holds(self, run_units: int) -> bool:
        """Whether it is enough to drain after runs of that length. The first run is the short one."""
        return self._load([0, *range(self.units, 0, -run_units)[::-1]], self.field_bits) <= 1

    @cached_property
    def rescaler(self) -> Rescaler:
        bounds = sum_bounds(self.weights.reshape(len(self.weights), -1))
        return Rescaler.of(self.scaling, self.bias, bounds, range(2, 33 - self.field_bits))

    @property
    def members(self) -> np.ndarray:
        """The channels of each block. Where they are odd, the last block repeats one."""
        firsts = np.minimum(np.arange(0, len(self.weights), BLOCK_CHANNELS), len(self.weights) - BLOCK_CHANNELS)
        return firsts[:, None] + np.arange(BLOCK_CHANNELS)
