"""Lays out a depthwise convolution with four products in each multiplication, and estimates its cycles."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from codegen.kernels.filter import Filter
from codegen.memory_plan import Overlap
from codegen.step import Step
from codegen.thumb.assembly import OutOfReachError, Routine
from codegen.thumb.packed import PackedFilter
from codegen.thumb.packed_plane import PlaneFilter

MIN_TAPS, MIN_ROW_TAPS = 7, 4  # with fewer, splitting the accumulators costs more than the products save
MAX_TAPS = 64
MAX_LINES = 3
BLOCK_ACCUMULATORS = (3, 4)
FILL_CYCLES = 2


@dataclass(frozen=True)
class PlaneLayout:
    layer: Filter
    plane: PlaneFilter
    routine: Routine

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.plane.plane_words

    @property
    def is_in_place(self) -> bool:
        return self.layer.operator.output.size <= self.layer.source.size

    @property
    def lead_bytes(self) -> int:
        return 0 if self.is_in_place else self.layer.operator.output.size

    @property
    def cycles(self) -> float:
        return self.routine.cycles + len(self.routine.lines) + FILL_CYCLES * self.plane.plane_words

    def step(self) -> Step:
        layer, plane = self.layer, self.plane
        padding = layer.source.zero_point * (1 + 2**plane.packed.fields.bits) % 2**32
        fill = f"fill_words(scratch, {padding}u, {plane.plane_words});\n" if plane.rows.is_padded else ""
        return Step(
            body=f"{fill}{self.routine.name}(input, output, table, scratch);",
            reads={"input": layer.source, "table": plane.table()},
            writes={"output": layer.operator.output},
            scratch_bytes=self.scratch_bytes,
            overlaps={layer.source: Overlap(exactly=True)} if self.is_in_place else {},
            definitions=[self.routine.definition],
        )


def plane_layouts(layer: Filter) -> Iterator[PlaneLayout]:
    is_plain = layer.source.dtype == "int8" and layer.window.batches == 1 and layer.channels == layer.input_channels
    if not is_plain or not MIN_TAPS <= layer.window.taps <= MAX_TAPS:
        return
    for is_transposed in (False, True):
        for plane in _planes(layer, is_transposed):
            with suppress(OutOfReachError):
                yield PlaneLayout(layer, plane, plane.routine())


def _planes(layer: Filter, is_transposed: bool) -> Iterator[PlaneFilter]:
    window, channels = layer.window, layer.channels
    weights = layer.kernel.reshape(channels, window.rows.kernel, window.columns.kernel)
    rows, columns = window.rows, window.columns
    inputs, outputs = (columns.input_size * channels, channels), (columns.output_size * channels, channels)
    if is_transposed:
        rows, columns, weights, inputs, outputs = columns, rows, weights.swapaxes(1, 2), inputs[::-1], outputs[::-1]
    if columns.kernel < MIN_ROW_TAPS:
        return
    packed = PackedFilter(columns, weights, layer.bias_for_raw_inputs, layer.scaling)
    if len(packed.tap_pairs) == columns.kernel or packed.output_step > MAX_LINES or packed.fields.need_draining:
        return
    if packed.rescaler.scale_bits + packed.fields.bits == 32:
        for size in BLOCK_ACCUMULATORS:
            yield PlaneFilter(packed, rows, inputs, outputs, layer.source.zero_point, size)
