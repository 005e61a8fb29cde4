"""Lays out the RAM for a pointwise layer with three products in each multiplication, and estimates its cycles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from codegen.kernels.filter import Filter
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Step
from codegen.thumb.requantise import PARAMETER_WORDS
from codegen.thumb.triples import (
    BLOCK_CHANNELS,
    ROUND_UNITS,
    TILE_PIXELS,
    UNIT_BYTES,
    TripleMultiplier,
    TripleProduct,
)

MAX_BAND_TILES = 48
# Estimates, for a tile of one, two or three pixels and a block.
UNIT_CYCLES, FINISHING_CYCLES, DRAIN_CYCLES = (0, 6.2, 9.7, 9), (0, 80, 115, 110), (0, 40, 75, 95)
ROUND_CYCLES, CALL_CYCLES, INPUT_UNIT_CYCLES, WEIGHT_CYCLES, CODE_CYCLES = 10, 40, 8.2, 2.9, 1000


@dataclass(frozen=True)
class TripleLayout:
    layer: Filter
    product: TripleProduct
    band_tiles: int  # packed at a time; the pixels that fill no tile go with the last band
    keeps_weights: bool  # of all blocks; otherwise each is packed again for every band

    @property
    def tiles(self) -> int:
        return self.layer.window.output_pixels // TILE_PIXELS

    @property
    def last_pixels(self) -> int:
        return self.layer.window.output_pixels % TILE_PIXELS

    @property
    def bands(self) -> int:
        return -(-self.tiles // self.band_tiles)

    @property
    def blocks(self) -> int:
        return len(self.product.members)

    @property
    def tile_words(self) -> int:
        return self.product.depth * UNIT_BYTES // 4

    @property
    def band_words(self) -> int:
        last_band_tiles = self.tiles - (self.bands - 1) * self.band_tiles + bool(self.last_pixels)
        return max(self.band_tiles, last_band_tiles) * self.tile_words

    @property
    def block_words(self) -> int:
        return self.tile_words + BLOCK_CHANNELS * PARAMETER_WORDS

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.band_words + self.block_words * (self.blocks if self.keeps_weights else 1))

    @property
    def lead_bytes(self) -> int:
        return (self.bands - 1) * self.band_tiles * TILE_PIXELS * max(0, self.layer.channels - self.product.depth)

    @cached_property
    def cycles(self) -> float:
        depth, fields = self.product.depth, self.product.fields
        rounds = -(-depth // ROUND_UNITS) + 1 if depth > ROUND_UNITS else 0

        def tile(pixels: int) -> float:
            draining = fields.least_runs * DRAIN_CYCLES[pixels] * fields.need_draining
            return depth * UNIT_CYCLES[pixels] + rounds * ROUND_CYCLES + draining + FINISHING_CYCLES[pixels]

        packing = (1 if self.keeps_weights else self.bands) * (BLOCK_CHANNELS * depth * WEIGHT_CYCLES + 2 * CALL_CYCLES)
        block = self.tiles * tile(TILE_PIXELS) + self.bands * CALL_CYCLES + packing
        if self.last_pixels:
            block += tile(self.last_pixels) + CALL_CYCLES
        return self.blocks * block + (self.tiles + 1) * depth * INPUT_UNIT_CYCLES + CODE_CYCLES

    def step(self) -> Step:
        product, weights = self.product, self.product.weight_packer()
        routines = {"multiply": TripleMultiplier(product, TILE_PIXELS).routine, "pack_weights": weights.routine()}
        if self.last_pixels:
            routines["multiply_last"] = TripleMultiplier(product, self.last_pixels).routine
            routines["pack_last"] = product.input_packer(self.last_pixels)
        routines["pack"] = product.input_packer(TILE_PIXELS)
        stream, names = weights.stream(), {role: routine.name for role, routine in routines.items()}
        return Step(
            body=render("convolution_triples.c.j2", layout=self, names=names, stream_words=stream.shape[1]),
            reads={"input": self.layer.source, "weights": stream},
            writes={"output": self.layer.operator.output},
            scratch_bytes=self.scratch_bytes,
            overlaps={self.layer.source: Overlap(self.lead_bytes)},
            definitions=[routine.definition for routine in routines.values()],
        )


def triple_layouts(layer: Filter) -> Iterator[TripleLayout]:
    if layer.is_plain_int8 and layer.window.is_pointwise and layer.channels >= BLOCK_CHANNELS:
        product = TripleProduct(layer.kernel[:, 0], layer.bias_for_raw_inputs, layer.scaling)
        for band_tiles in range(1, min(MAX_BAND_TILES, layer.window.output_pixels // TILE_PIXELS) + 1):
            for keeps_weights in (False, True):
                yield TripleLayout(layer, product, band_tiles, keeps_weights)
