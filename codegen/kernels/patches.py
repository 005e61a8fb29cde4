"""Cuts a depthwise convolution into patches whose code fits the instruction cache, and estimates its cycles."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product

import numpy as np

from codegen.kernels.filter import Filter
from codegen.kernels.window import Axis
from codegen.memory_plan import ALIGNMENT_BYTES, Overlap, align
from codegen.rendering import render
from codegen.step import Step
from codegen.thumb.assembly import MAX_OFFSET_BYTES, OutOfReachError, Routine
from codegen.thumb.float_patch import FloatPatchFilter
from codegen.thumb.patch import PatchFilter, Plan, runs_of_outputs

MAX_TAPS = 16
MAX_INSTRUCTIONS = 480  # of a patch
MAX_KINDS_OF_PATCH = 9
MAX_FLOAT_PATCH_VALUES = 2**16 - 1  # so that one addition gives the address of any kilobyte
MAX_PIXELS = 2**15  # of an image, whose outputs are all listed to find how far they may overlap it
TRIAL_OUTPUTS = 12
# Estimates. Code also costs flash, so a kilobyte of it must save a share of the cycles.
CALL_CYCLES, FETCH_CYCLES, GAIN_PER_INSTRUCTION = 35, 0.7, 0.01 / 256
# Each of these is the best for some kernel and stride.
PLANS = (
    Plan("columns", "all", MAX_INSTRUCTIONS, keeps_words=True),
    Plan("rows", "all", MAX_INSTRUCTIONS, keeps_words=True),
    Plan("none", "all", MAX_INSTRUCTIONS, keeps_words=True),
    Plan("columns", "weights", 1, keeps_words=True),
    Plan("rows", "weights", 2, keeps_words=True),
    Plan("columns", "nothing", 4, keeps_words=True),
    Plan("columns", "nothing", 6, keeps_words=True),
    Plan("columns", "nothing", 6, keeps_words=False),
)


def _kinds(axis: Axis, size: int) -> list[list[range]]:
    """Cuts the outputs into stretches. Neighbours with the same length and padding are of one kind."""

    def kind(outputs: range) -> tuple[int, int, int]:
        first, last = (output * axis.stride - axis.padding for output in (outputs[0], outputs[-1]))
        return len(outputs), max(0, -first), max(0, last + axis.extent - axis.input_size)

    stretches = [range(start, min(start + size, axis.output_size)) for start in range(0, axis.output_size, size)]
    return [list(alike) for _, alike in groupby(stretches, key=kind)]


@dataclass(frozen=True)
class PatchLayout:
    layer: Filter
    patch: PatchFilter | FloatPatchFilter
    height: int
    width: int

    scratch_bytes = 0

    @cached_property
    def rows(self) -> list[list[range]]:
        return _kinds(self.layer.window.rows, self.height)

    @cached_property
    def columns(self) -> list[list[range]]:
        return _kinds(self.layer.window.columns, self.width)

    @cached_property
    def routines(self) -> dict[tuple[range, range], Routine]:
        """By the first patch of each kind."""
        if len(self.rows) * len(self.columns) > MAX_KINDS_OF_PATCH:
            raise OutOfReachError
        return {(y[0], x[0]): self.patch.routine(y[0], x[0]) for y, x in product(self.rows, self.columns)}

    @cached_property
    def cycles(self) -> float:
        cycles = instructions = 0.0
        for rows, columns in product(self.rows, self.columns):
            routine = self.routines[rows[0], columns[0]]
            fetches = len(rows) if len(self.columns) > 1 else 1
            cycles += len(rows) * len(columns) * (routine.cycles + CALL_CYCLES)
            cycles += fetches * len(routine.lines) * FETCH_CYCLES
            instructions += len(routine.lines)
        return cycles * (1 + GAIN_PER_INSTRUCTION * instructions)

    @cached_property
    def lead_bytes(self) -> int:
        """The fewest whole pixels with which no output overwrites what a later one reads. Channels keep apart."""
        rows, columns = self.layer.window.rows, self.layer.window.columns
        pixel_bytes = self.layer.channels * self.layer.source.dtype.itemsize
        patches = product(*([stretch for alike in kinds for stretch in alike] for kinds in (self.rows, self.columns)))
        y, x = np.array([output for patch in patches for run in runs_of_outputs(columns, *patch) for output in run]).T
        last_reader = np.zeros((rows.padded_size + rows.input_size, columns.padded_size + columns.input_size), int)
        for row, column in np.ndindex(rows.kernel, columns.kernel):
            places = y * rows.stride + row * rows.dilation, x * columns.stride + column * columns.dilation
            last_reader[places] = np.maximum(last_reader[places], np.arange(len(y)))
        inside = last_reader[rows.padding :, columns.padding :][: rows.input_size, : columns.input_size]
        # Outputs before the input, or after it, harm nothing.
        readers, written = np.pad(inside.ravel(), (len(y), len(y))), len(y) + y * columns.output_size + x
        leads = range(0, len(y), math.lcm(pixel_bytes, ALIGNMENT_BYTES) // pixel_bytes)
        safe = (lead for lead in leads if (readers[written - lead] <= np.arange(len(y))).all())
        return align(pixel_bytes * next(safe, len(y)))

    def step(self) -> Step:
        return Step(
            body=render("convolution_patches.c.j2", layout=self, layer=self.layer),
            reads={"input": self.layer.source, "table": self.patch.table()},
            writes={"output": self.layer.operator.output},
            overlaps={self.layer.source: Overlap(self.lead_bytes, exactly=True)},
            definitions=[routine.definition for routine in self.routines.values()],
        )


def patch_layouts(layer: Filter) -> Iterator[PatchLayout]:
    """The one with the plan that does best on a few outputs."""
    for _, layout in sorted(patch_trials(layer), key=lambda trial: trial[0]):
        with suppress(OutOfReachError):
            if layout.routines:
                yield layout
                return


def patch_trials(layer: Filter) -> Iterator[tuple[float, PatchLayout]]:
    """For each plan that the registers allow, the trial's cycles and the layout."""
    window, rows, columns = layer.window, layer.window.rows, layer.window.columns
    reach = MAX_FLOAT_PATCH_VALUES if layer.source.dtype == np.float32 else MAX_OFFSET_BYTES
    reach_pixels = reach // layer.channels - (rows.extent - 1) * columns.input_size - columns.extent + 1
    if window.batches > 1 or layer.channels != layer.input_channels or window.taps > MAX_TAPS or reach_pixels < 0:
        return
    if max(window.output_pixels, rows.input_size * columns.input_size) > MAX_PIXELS:
        return
    widest = min(columns.output_size, reach_pixels // columns.stride + 1)
    outputs = min(widest, TRIAL_OUTPUTS)
    for patch in _filters(layer):
        try:
            trial = patch.routine(range(rows.output_size // 2, rows.output_size // 2 + 1), range(outputs))
        except OutOfReachError:
            continue
        most = max(1, outputs * MAX_INSTRUCTIONS // len(trial.lines))
        width, height = _evened(columns.output_size, min(widest, most)), 1
        if width == columns.output_size:
            pitch_pixels = max(rows.stride * columns.input_size, width)
            tallest = (reach_pixels - (width - 1) * columns.stride) // pitch_pixels + 1
            height = _evened(rows.output_size, min(tallest, most // width))
        yield trial.cycles, PatchLayout(layer, patch, height, width)


def _filters(layer: Filter) -> Iterator[PatchFilter | FloatPatchFilter]:
    window, weights = layer.window, layer.kernel[:, :, 0]
    if layer.source.dtype == np.float32:
        yield FloatPatchFilter(window, weights, layer.bias, layer.bounds)
    elif layer.source.dtype == np.int8:
        for plan in PLANS:
            if plan.pairs != "rows" or window.rows.kernel > 1:
                yield PatchFilter(window, weights, layer.source.zero_point, layer.depthwise_rescaler, plan)


def _evened(total: int, most: int) -> int:
    """The least size that needs no more parts than `most` does."""
    return -(-total // -(-total // most))
