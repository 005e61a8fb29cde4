"""Lays out the RAM for a 3x3 convolution by Winograd's method, and estimates its cycles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from codegen.kernels.filter import Filter
from codegen.kernels.scaling import sum_bounds
from codegen.memory_plan import Overlap, align
from codegen.rendering import render
from codegen.step import Step
from codegen.thumb.requantise import PARAMETER_WORDS
from codegen.thumb.rescaler import Rescaler
from codegen.thumb.winograd import BLOCK_CHANNELS, COMBINATIONS, POSITIONS, Winograd

GAIN_FOR_NARROWING = 1.04  # which repays its code
# Estimates. A pair of channels is multiplied for a block's tiles; the others are for one channel and tile or filter.
PAIR_CYCLES = {1: 5.7, 2: 9.5, 3: 12.5, 4: 16.5}
POSITION_CYCLES, INPUT_CYCLES, OUTPUT_CYCLES, FILTER_CYCLES, STRIP_CYCLES = 18, 46, 84, 60, 400


@dataclass(frozen=True)
class WinogradLayout:
    layer: Filter
    winograd: Winograd
    passes: int  # over the image, each for as many filters as fit
    narrows: bool  # whether a row ends with a strip of fewer tiles, or with one that moves back

    @property
    def strips(self) -> list[tuple[Winograd, int]]:
        """Each kind of strip in a row, and how many there are."""
        whole, rest = divmod(-(-self.layer.window.columns.output_size // 2), self.winograd.tiles)
        if self.narrows:
            return [(self.winograd, whole), (replace(self.winograd, tiles=rest), 1)]
        return [(self.winograd, whole + bool(rest))]

    @property
    def blocks(self) -> int:
        return -(-self.layer.channels // BLOCK_CHANNELS)

    @property
    def pass_blocks(self) -> int:
        return -(-self.blocks // self.passes)

    @property
    def words(self) -> dict[str, int]:
        """The parts of the scratch."""
        pairs, tiles = self.winograd.pairs, self.winograd.tiles
        return {
            "filters": self.pass_blocks * BLOCK_CHANNELS * POSITIONS * pairs,
            "parameters": self.pass_blocks * BLOCK_CHANNELS * PARAMETER_WORDS,
            "inputs": POSITIONS * pairs * tiles,
            "sums": POSITIONS * BLOCK_CHANNELS * tiles,
            "padded": self.row_bytes + 1,  # four rows, and the rest of the last word that is read
        }

    @property
    def row_bytes(self) -> int:
        return align((2 * self.winograd.tiles + 2) * self.layer.input_channels)

    @property
    def lead_bytes(self) -> int:
        if self.passes > 1:
            return self.layer.operator.output.size_bytes
        rows, columns = self.layer.window.rows, self.layer.window.columns
        tops = np.arange(rows.output_size - 1)
        written = (tops + 2) * columns.output_size * self.layer.channels
        return int((written - (tops - rows.padding).clip(0) * columns.input_size * self.layer.input_channels).max())

    @property
    def scratch_bytes(self) -> int:
        return 4 * sum(self.words.values())

    @property
    def cycles(self) -> float:
        pairs, row = self.winograd.pairs, 0.0
        for winograd, count in self.strips:
            tiles = winograd.tiles
            block = POSITIONS * (pairs * PAIR_CYCLES[tiles] + POSITION_CYCLES) + BLOCK_CHANNELS * tiles * OUTPUT_CYCLES
            row += count * (self.passes * (2 * pairs * tiles * INPUT_CYCLES + STRIP_CYCLES) + self.blocks * block)
        cycles = -(-self.layer.window.rows.output_size // 2) * row + 2 * pairs * self.layer.channels * FILTER_CYCLES
        return cycles * (GAIN_FOR_NARROWING if self.narrows else 1)

    def step(self) -> Step:
        return _step(self)


def winograd_layouts(layer: Filter) -> Iterator[WinogradLayout]:
    axes = layer.window.rows, layer.window.columns
    if layer.is_plain_int8 and all((a.kernel, a.stride, a.dilation) == (3, 1, 1) and a.output_size >= 2 for a in axes):
        width = layer.window.columns.output_size
        for tiles in range(2, min(max(PAIR_CYCLES), width // 2) + 1):
            for passes in range(1, layer.channels // BLOCK_CHANNELS + 1):
                for narrows in (False, True) if -(-width // 2) % tiles else (False,):
                    yield WinogradLayout(layer, Winograd(layer.input_channels, tiles), passes, narrows)


def _step(layout: WinogradLayout) -> Step:
    layer = layout.layer
    # Where the channels are odd, the last block repeats one.
    firsts = np.minimum(np.arange(0, layer.channels, BLOCK_CHANNELS), layer.channels - BLOCK_CHANNELS)
    members = (firsts[:, None] + np.arange(BLOCK_CHANNELS)).ravel()
    filters = np.pad(layer.kernel[members], ((0, 0), (0, 0), (0, -layer.input_channels % 4)))
    by_word = np.ascontiguousarray(filters).view(np.uint32).swapaxes(1, 2)
    bounds = sum_bounds(layer.kernel.reshape(layer.channels, -1))
    rescaler = Rescaler.of(layer.scaling, layer.bias_for_raw_inputs, bounds, range(2, 12))
    parameters = np.pad(rescaler.table, ((0, 0), (0, PARAMETER_WORDS - rescaler.words)))
    strips, definitions = [], [render("winograd.h")]
    for winograd, count in layout.strips:
        routines = {mnemonic: winograd.transform_row(mnemonic) for mnemonic in ("sadd16", "ssub16")}
        routines["multiply"] = winograd.multiply()
        routines["finish"] = winograd.finish(rescaler, layer.channels, layer.window.columns.output_size)
        strips.append((winograd.tiles, count, {role: routine.name for role, routine in routines.items()}))
        definitions += [routine.definition for routine in routines.values()]
    return Step(
        body=render("convolution_winograd.c.j2", layout=layout, layer=layer, strips=strips, combinations=COMBINATIONS),
        reads={"input": layer.source, "weights": by_word, "table": parameters[members]},
        writes={"output": layer.operator.output},
        scratch_bytes=layout.scratch_bytes,
        overlaps={layer.source: Overlap(layout.lead_bytes)} if layout.passes == 1 else {},
        definitions=definitions,
    )
