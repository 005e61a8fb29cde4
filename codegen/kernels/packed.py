"""Lays out the RAM for a convolution with four products in each multiplication, and estimates its cycles.

The input is packed a band of rows at a time, for one line of outputs in each of those rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from codegen.kernels.filter import Filter
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Step
from codegen.thumb.assembly import OutOfReachError
from codegen.thumb.packed import BLOCK_CHANNELS, Line, PackedFilter
from codegen.thumb.packed_line import ROUND_WORDS, TILE_OUTPUTS, LineMultiplier
from codegen.thumb.packed_operands import WeightPacker, first_pixel, input_packer
from codegen.thumb.requantise import PARAMETER_WORDS

MAX_KERNEL_COLUMNS = 64
MAX_LINE_OUTPUTS = 128
MAX_KINDS_OF_LINE = 8
# Estimates. A word of taps is multiplied for a tile of one or two accumulators.
WORD_CYCLES = {1: 5.7, 2: 8.0}
ROUND_CYCLES, OUTPUT_CYCLES, TILE_CYCLES, DRAIN_CYCLES, CALL_CYCLES = 9, 7, 22, 70, 45
INPUT_WORD_CYCLES, TAP_CYCLES, CODE_CYCLES = 4.8, 2.9, 700


@dataclass(frozen=True)
class PackedLayout:
    layer: Filter
    packed: PackedFilter
    line_outputs: int  # at most
    band_rows: int  # of the output
    keeps_weights: bool  # of all blocks; otherwise each is packed again for every band and line

    @cached_property
    def lines(self) -> list[Line]:
        width, step = self.layer.window.columns.output_size, self.packed.output_step
        return [
            Line(first, min(self.line_outputs, -(-(width - first) // step)))
            for residue in range(min(step, width))
            for first in range(residue, width, step * self.line_outputs)
        ]

    @property
    def blocks(self) -> int:
        return -(-self.layer.channels // BLOCK_CHANNELS)

    @property
    def class_rows(self) -> int:
        """Rows that are a dilation apart form a class, and are stored one after the other."""
        rows = self.layer.window.rows
        return -(-((self.band_rows - 1) * rows.stride + rows.extent) // rows.dilation)

    def row_words(self, line: Line) -> int:
        return self.layer.input_channels * sum(self.packed.phase_words(line))

    @property
    def band_words(self) -> int:
        return self.class_rows * self.layer.window.rows.dilation * self.row_words(self.lines[0])

    @property
    def block_words(self) -> int:
        return self.packed.units * self.packed.unit_weight_words + BLOCK_CHANNELS * PARAMETER_WORDS

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.band_words + self.block_words * (self.blocks if self.keeps_weights else 1))

    @cached_property
    def lead_bytes(self) -> int:
        """How far below its input the output must start. A band's line is packed before any of it is written."""
        layer, rows, columns = self.layer, self.layer.window.rows, self.layer.window.columns
        tops = np.arange(0, rows.output_size, self.band_rows)[:, None]
        bottoms = np.minimum(tops + self.band_rows, rows.output_size) - 1
        firsts, counts = np.array([(line.first, line.count) for line in self.lines]).T
        written = (bottoms * columns.output_size + firsts + (counts - 1) * self.packed.output_step + 1).ravel()
        read = (rows.starts[tops].clip(0) * columns.input_size + columns.starts[firsts].clip(0)).ravel()
        still_needed = np.minimum.accumulate(read[::-1])[::-1][1:]
        return int((written[:-1] * layer.channels - still_needed * layer.input_channels).max(initial=0))

    @cached_property
    def cycles(self) -> float:
        packed, rows, blocks = self.packed, self.layer.window.rows, self.blocks
        bands = -(-rows.output_size // self.band_rows)
        packed_rows = (rows.output_size - bands) * rows.stride + bands * rows.extent
        cycles = sum(
            packed_rows * (self.row_words(line) * INPUT_WORD_CYCLES + 6 * self.layer.input_channels + CALL_CYCLES)
            + rows.output_size * blocks * self._line_cycles(line)
            for line in self.lines
        )
        packings = 1 if self.keeps_weights else bands * len(self.lines)
        return cycles + packings * blocks * (2 * packed.weights[0].size * TAP_CYCLES + 2 * CALL_CYCLES) + CODE_CYCLES

    def _line_cycles(self, line: Line) -> float:
        packed, words = self.packed, len(self.packed.tap_pairs)
        tiles, first_outputs = divmod(line.count, TILE_OUTPUTS)
        lone_taps = sum(high is None for _, high in packed.tap_pairs) * (line.skipped_fields == 2)
        unit = tiles * (words * WORD_CYCLES[2] + len(packed.phases)) + words * WORD_CYCLES[first_outputs // 2 + 1]
        unit -= lone_taps * (2.5 if first_outputs else WORD_CYCLES[1])
        loops = (tiles + 2) * ROUND_CYCLES * (packed.units * words // ROUND_WORDS)
        drains = packed.fields.least_runs * DRAIN_CYCLES * packed.fields.need_draining
        finishing = BLOCK_CHANNELS * line.count * OUTPUT_CYCLES + (tiles + 1) * (TILE_CYCLES + drains)
        return packed.units * unit + loops + finishing + CALL_CYCLES

    def step(self) -> Step:
        layer, packed = self.layer, self.packed
        weights = WeightPacker.of(packed)
        routines, runs = [weights.routine()], list[dict[str, Any]]()
        for _, alike in groupby(self.lines, key=self._kind):
            lines = list(alike)
            if len(runs) == MAX_KINDS_OF_LINE:
                raise OutOfReachError
            multiply = LineMultiplier(packed, lines[0]).routine
            pack = input_packer(packed, lines[0], layer.input_channels, layer.source.zero_point)
            routines += [multiply, pack]
            pixel = first_pixel(packed, lines[0])
            runs.append({"lines": lines, "first_pixel": pixel, "pack": pack.name, "multiply": multiply.name})
        stream = weights.stream()
        values = {"runs": runs, "pack_weights": routines[0].name, "stream_words": stream.shape[1]}
        return Step(
            body=render("convolution_packed.c.j2", layout=self, layer=layer, **values),
            reads={"input": layer.source, "weights": stream},
            writes={"output": layer.operator.output},
            scratch_bytes=self.scratch_bytes,
            overlaps={layer.source: Overlap(self.lead_bytes)},
            definitions=[routine.definition for routine in routines],
        )

    def _kind(self, line: Line) -> object:
        """Lines of one kind share their code, and a loop."""
        is_padding = [pixel is None for phase in self.packed.pixel_pairs(line) for pair in phase for pixel in pair]
        return line.first % self.packed.output_step, line.count, is_padding


def packed_layouts(layer: Filter) -> Iterator[PackedLayout]:
    rows, columns = layer.window.rows, layer.window.columns
    if not layer.is_plain_int8 or layer.channels < BLOCK_CHANNELS or columns.kernel > MAX_KERNEL_COLUMNS:
        return
    by_unit = layer.kernel.reshape(layer.channels, rows.kernel, columns.kernel, -1).swapaxes(2, 3)
    weights = by_unit.reshape(layer.channels, -1, columns.kernel)
    packed = PackedFilter(columns, weights, layer.bias_for_raw_inputs, layer.scaling)
    if len(packed.tap_pairs) == columns.kernel:  # no two taps share a word
        return
    width = -(-columns.output_size // packed.output_step)
    fewest = -(-width // MAX_LINE_OUTPUTS)
    # The others have three outputs in their first tile, which wastes the least.
    lengths = {min(width, -(-width // (fewest * lines)) | 3) for lines in (1, 2, 3, 4, 8)}
    heights = {-(-rows.output_size // bands) for bands in range(1, rows.output_size + 1)}
    for line_outputs in sorted(lengths):
        for band_rows in sorted(heights):
            for keeps_weights in (False, True):
                yield PackedLayout(layer, packed, line_outputs, band_rows, keeps_weights)
