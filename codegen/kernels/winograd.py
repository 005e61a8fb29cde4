"""Lays out the RAM for a 3x3 convolution by Winograd's method, and estimates its cycles.

The input is transformed a *band* of tiles at a time, in the order of the image's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from codegen.kernels.filter import Filter
from codegen.kernels.scaling import sum_bounds
from codegen.kernels.window import Axis
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Step
from codegen.thumb.assembly import MAX_OFFSET_BYTES
from codegen.thumb.rescaler import Rescaler
from codegen.thumb.winograd import BLOCK_CHANNELS, INPUT_OFFSET, ROUND_PAIRS, STRAIGHT_PAIRS, Winograd
from codegen.thumb.winograd_rules import RULES, TAPS

GROUP_TILES = (2, 3, 4)
BAND_GROUPS = (1, 2, 3, 4, 5, 6, 8, 12)
# Estimates, for a block and so many tiles: one pair at one position, and what a position costs besides.
PAIR_CYCLES, POSITION_CYCLES = (0, 5.5, 8.8, 12, 16), (0, 13, 15, 16, 20)
ROUND_CYCLES, CALL_CYCLES, PIXEL_CYCLES, CODE_CYCLES = 9, 40, 10, 2000
# By the number of positions: for one pair of a tile or of a filter, for one filter of a tile, and for the code that
# each block fetches again.
INPUT_CYCLES = {16: 180, 24: 285, 36: 450}
FILTER_CYCLES = {16: 67, 24: 104, 36: 150}
OUTPUT_CYCLES = {16: 100, 24: 185, 36: 320}
FETCH_CYCLES = {16: 30, 24: 100, 36: 300}


def _tile_starts(axis: Axis, outputs: int) -> np.ndarray:
    """A tile's outputs are a dilation apart. The last tiles move back to stay within the output."""
    classes = (np.arange(first, axis.output_size, axis.dilation) for first in range(axis.dilation))
    return np.sort(np.concatenate([np.minimum(places[::outputs], places[-outputs]) for places in classes]))


@dataclass(frozen=True)
class WinogradLayout:
    layer: Filter
    winograd: Winograd
    tops: np.ndarray  # the first output row of each row of tiles
    lefts: np.ndarray
    band_groups: int
    keeps_filters: bool  # of all blocks; otherwise each is transformed again for every band

    @property
    def tiles(self) -> int:
        return len(self.tops) * len(self.lefts)

    @property
    def band_tiles(self) -> int:
        return self.band_groups * self.winograd.group_tiles

    @property
    def last_tiles(self) -> int:
        """Those that fill no group."""
        return self.tiles % self.winograd.group_tiles

    @property
    def blocks(self) -> int:
        return -(-self.layer.channels // BLOCK_CHANNELS)

    @property
    def tile_words(self) -> int:
        """Of its transformed inputs. A transformed filter has as many."""
        return self.winograd.positions * self.winograd.pairs

    @property
    def words(self) -> dict[str, int]:
        """The parts of the scratch."""
        return {
            "filters": BLOCK_CHANNELS * self.tile_words * (self.blocks if self.keeps_filters else 1),
            "inputs": self.band_tiles * self.tile_words,
            "sums": self.winograd.positions * self.winograd.position_sums,
            "corners": self.band_tiles,
            "padding": self.winograd.input_words,
        }

    @property
    def scratch_bytes(self) -> int:
        return 4 * sum(self.words.values())

    @cached_property
    def lead_bytes(self) -> int:
        """How far below its input the output must start. A band is read before any of it is written."""
        layer, rows, columns = self.layer, self.layer.window.rows, self.layer.window.columns
        bottoms = self.tops + (self.winograd.rows.output_count - 1) * rows.dilation
        rights = self.lefts + (self.winograd.columns.output_count - 1) * columns.dilation
        written = np.maximum.accumulate(np.add.outer(bottoms * columns.output_size, rights + 1).ravel())
        read = np.add.outer(
            (self.tops - rows.padding).clip(0) * columns.input_size, (self.lefts - columns.padding).clip(0)
        )
        still_needed = np.minimum.accumulate(read.ravel()[::-1])[::-1]
        firsts = np.arange(self.band_tiles, self.tiles, self.band_tiles)
        return int((written[firsts - 1] * layer.channels - still_needed[firsts] * layer.input_channels).max(initial=0))

    @cached_property
    def cycles(self) -> float:
        pairs, positions, group_tiles = self.winograd.pairs, self.winograd.positions, self.winograd.group_tiles
        loops = ROUND_CYCLES * ((pairs - 1) // ROUND_PAIRS) * (pairs > STRAIGHT_PAIRS)

        def group(tiles: int) -> float:
            products = positions * (pairs * PAIR_CYCLES[tiles] + POSITION_CYCLES[tiles] + loops) + CALL_CYCLES
            return (products + FETCH_CYCLES[positions]) * bool(tiles)

        transforms = 1 if self.keeps_filters else -(-self.tiles // self.band_tiles)
        block = self.tiles // group_tiles * group(group_tiles) + group(self.last_tiles)
        block += self.tiles * (BLOCK_CHANNELS * OUTPUT_CYCLES[positions] + CALL_CYCLES)
        block += transforms * (BLOCK_CHANNELS * pairs * FILTER_CYCLES[positions] + FETCH_CYCLES[positions] / 2)
        tile = pairs * INPUT_CYCLES[positions] + positions * PIXEL_CYCLES + 2 * CALL_CYCLES
        return self.blocks * block + self.tiles * tile + CODE_CYCLES

    def step(self) -> Step:
        layer, winograd, rows, columns = self.layer, self.winograd, self.layer.window.rows, self.layer.window.columns
        # Where the channels are odd, the last block repeats one.
        firsts = np.minimum(np.arange(0, layer.channels, BLOCK_CHANNELS), layer.channels - BLOCK_CHANNELS)
        members = firsts[:, None] + np.arange(BLOCK_CHANNELS)
        weights = layer.kernel.reshape(layer.channels, -1)
        rescaler = Rescaler.of(layer.scaling, layer.bias_for_raw_inputs, sum_bounds(weights), range(2, 12))
        table = rescaler.table.astype(np.int64)
        table[:, 0] -= INPUT_OFFSET * weights.sum(axis=1, dtype=np.int64) << rescaler.scale_bits
        row_bytes = rows.dilation * columns.output_size * layer.channels
        routines = {
            "transform_inputs": winograd.transform_inputs(),
            "transform_filters": winograd.transform_filters(),
            "multiply": winograd.multiply(winograd.group_tiles),
            **({"multiply_last": winograd.multiply(self.last_tiles)} if self.last_tiles else {}),
            "finish": winograd.finish(rescaler, row_bytes, columns.dilation * layer.channels),
        }
        stream = winograd.weight_stream(layer.kernel[members])
        names = {role: routine.name for role, routine in routines.items()}
        values = {"names": names, "stream_words": stream.shape[1], "table_words": BLOCK_CHANNELS * rescaler.words}
        starts = {"tops": self.tops.astype(np.int32), "lefts": self.lefts.astype(np.int32)}
        return Step(
            body=render("convolution_winograd.c.j2", layout=self, layer=layer, **values),
            reads={"input": layer.source, "weights": stream, "table": table[members].astype(np.int32), **starts},
            writes={"output": layer.operator.output},
            scratch_bytes=self.scratch_bytes,
            overlaps={layer.source: Overlap(self.lead_bytes)},
            definitions=[routine.definition for routine in routines.values()],
        )


def winograd_layouts(layer: Filter) -> Iterator[WinogradLayout]:
    axes = rows, columns = layer.window.rows, layer.window.columns
    if (
        not layer.is_plain_int8
        or layer.channels < BLOCK_CHANNELS
        or any((a.kernel, a.stride) != (TAPS, 1) for a in axes)
    ):
        return
    largest_sum = 2 * INPUT_OFFSET * int(np.abs(layer.kernel, dtype=np.int64).sum(axis=(1, 2)).max())
    fitting = [[rule for rule in RULES if rule.output_count * axis.dilation <= axis.output_size] for axis in axes]
    for down, across in product(*fitting):
        if (across.output_count - 1) * columns.dilation * layer.channels > MAX_OFFSET_BYTES:
            continue
        tops, lefts = _tile_starts(rows, down.output_count), _tile_starts(columns, across.output_count)
        tiles = len(tops) * len(lefts)
        for winograd in (Winograd(down, across, layer.input_channels, size) for size in GROUP_TILES if size <= tiles):
            if winograd.is_in_reach and largest_sum << winograd.most_raised_bits < 2**31:
                yield WinogradLayout(layer, winograd, tops, lefts, 1, keeps_filters=True)
                for groups in (n for n in BAND_GROUPS if (n - 1) * winograd.group_tiles < tiles):
                    yield WinogradLayout(layer, winograd, tops, lefts, groups, keeps_filters=False)
