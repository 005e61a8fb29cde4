"""The float32 depthwise convolution of a patch of outputs, straight from the input, one channel after the other.

The filter stays in registers, neighbouring outputs share their inputs there, and padding costs nothing.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from codegen.kernels.window import Window
from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, OutOfReachError, Routine, address
from codegen.thumb.float_planar import MAX_FLOAT_OFFSET_BYTES, prepare_clamping, store_clamped
from codegen.thumb.patch import INPUT, OUTPUT, TABLE, Pixel, runs_of_outputs

MAX_TAPS = 13
PRODUCTS, SUMS = ("s28", "s29"), ("s30", "s31")
COUNTER, BASES = "lr", REGISTERS[4:12]


@dataclass(frozen=True)
class FloatPatchFilter:
    window: Window
    weights: np.ndarray  # channels by taps
    bias: np.ndarray
    bounds: tuple[float, float]

    def table(self) -> np.ndarray:
        return np.column_stack([self.weights, self.bias])

    def routine(self, rows: range, columns: range) -> Routine:
        """`input` is the first pixel that the patch reads, and `output` the first that it writes."""
        if self.window.taps > MAX_TAPS or self.bounds[0] not in (0, -math.inf):
            raise OutOfReachError
        routine = Routine("depthwise", ["const float *input", "float *output", "const float *table"], TABLE)
        prepare_clamping(routine, self.bounds)
        with routine.repeat(len(self.weights), COUNTER):
            routine.emit(*(f"vldr s{word}, {address(TABLE, 4 * word)}" for word in range(self.window.taps + 1)))
            code = _PatchCode(self, routine, (rows[0], columns[0]))
            for run in runs_of_outputs(self.window.columns, rows, columns):
                code.run(run)
            code.flush()
            routine.advance(INPUT, 4)
            routine.advance(OUTPUT, 4)
            routine.advance(TABLE, 4 * (self.window.taps + 1))
        return routine


class _PatchCode:
    """A result must not be used by the very next instruction, so each addition waits for the next product."""

    def __init__(self, patch: FloatPatchFilter, routine: Routine, corner: Pixel) -> None:
        self._patch, self._routine, self._corner = patch, routine, corner
        self._bias, self._pixel_bytes = f"s{patch.window.taps}", 4 * len(patch.weights)
        self._free = [f"s{number}" for number in range(patch.window.taps + 1, 28)]
        self._bases: dict[tuple[str, int], str] = {}  # by pointer and offset, the last used last
        self._addition: list[str] = []
        self._finished: list[tuple[str, Pixel]] = []
        self._products = self._outputs = 0

    def run(self, outputs: list[Pixel]) -> None:
        terms = [self._terms(output) for output in outputs]
        uses, held = Counter(offset for row in terms for offset in row), dict[int, str]()
        for output, own in zip(outputs, terms, strict=True):
            if not own.keys() <= held.keys():
                # A run of loads is quicker than two, but each base register must last through it.
                wanted = [offset for offset in uses if uses[offset] and offset not in held]
                wanted = wanted[: min(len(self._free), max(len(BASES), len(own.keys() - held.keys())))]
                for start in range(0, len(wanted), len(BASES)):
                    places = {o: self._place(INPUT, o, MAX_FLOAT_OFFSET_BYTES) for o in wanted[start:][: len(BASES)]}
                    held |= {offset: self._free.pop() for offset in places}
                    self._routine.emit(*(f"vldr {held[offset]}, {place}" for offset, place in places.items()))
            if not own or not own.keys() <= held.keys():
                raise OutOfReachError
            self._output(output, [(held[offset], tap) for offset, tap in own.items()])
            uses.subtract(own.keys())
            self._free += [held.pop(offset) for offset in own if not uses[offset]]

    def flush(self) -> None:
        """Emits the addition that waits, and stores the output that it completes."""
        patch, (top, left) = self._patch, self._corner
        self._routine.emit(*self._addition)
        for total, (y, x) in self._finished:
            offset_bytes = ((y - top) * patch.window.columns.output_size + x - left) * self._pixel_bytes
            if patch.bounds == (-math.inf, math.inf):
                self._routine.emit(f"vstr {total}, {self._place(OUTPUT, offset_bytes, MAX_FLOAT_OFFSET_BYTES)}")
            else:
                store_clamped(self._routine, total, self._place(OUTPUT, offset_bytes, MAX_OFFSET_BYTES), patch.bounds)
        self._addition, self._finished = [], []

    def _terms(self, output: Pixel) -> dict[int, int]:
        """The tap for each input that is not padding, by its offset in bytes."""
        rows, columns = self._patch.window.rows, self._patch.window.columns
        top, left, terms = rows.first_read(self._corner[0]), columns.first_read(self._corner[1]), {}
        for tap, (row, column) in enumerate(np.ndindex(rows.kernel, columns.kernel)):
            y = output[0] * rows.stride + row * rows.dilation - rows.padding
            x = output[1] * columns.stride + column * columns.dilation - columns.padding
            if 0 <= y < rows.input_size and 0 <= x < columns.input_size:
                terms[((y - top) * columns.input_size + x - left) * self._pixel_bytes] = tap
        return terms

    def _output(self, output: Pixel, factors: list[tuple[str, int]]) -> None:
        self._outputs += 1
        total, addend = SUMS[self._outputs % 2], self._bias
        for value, tap in factors:
            self._products += 1
            product = PRODUCTS[self._products % 2]
            self._routine.emit(f"vmul.f32 {product}, {value}, s{tap}")
            self.flush()
            self._addition, addend = [f"vadd.f32 {total}, {addend}, {product}"], total
        self._finished = [(total, output)]

    def _place(self, pointer: str, offset_bytes: int, reach_bytes: int) -> str:
        if offset_bytes <= reach_bytes:
            return address(pointer, offset_bytes)
        start = offset_bytes - offset_bytes % (MAX_FLOAT_OFFSET_BYTES + 4)
        base = self._bases.pop((pointer, start), None)
        if base is None:
            is_full = len(self._bases) == len(BASES)
            base = self._bases.pop(next(iter(self._bases))) if is_full else BASES[len(self._bases)]
            self._routine.emit(f"add {base}, {pointer}, #{start}")
        self._bases[pointer, start] = base
        return address(base, offset_bytes - start)
