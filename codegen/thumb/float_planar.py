"""The float32 depthwise convolution of one channel, which C has copied into a padded plane.

Neighbouring outputs share their inputs in registers, and a small filter stays in registers throughout.
"""

import math
import struct
from dataclasses import dataclass
from functools import cached_property

from codegen.kernels.window import Window
from codegen.thumb.assembly import MAX_OFFSET_BYTES, OutOfReachError, Routine, address

PLANE, OUTPUT, TABLE, ROW, CEILING = "r0", "r1", "r2", "r3", "r12"
WEIGHTS, BIAS, INPUTS, PRODUCTS, SUMS = 0, 9, 10, 23, 26  # the first FPU register of each
BLOCK_OUTPUTS = 6
MAX_TAPS = 49
MAX_FLOAT_OFFSET_BYTES = 1020


@dataclass(frozen=True)
class FloatPlanarFilter:
    window: Window
    channels: int  # of the output
    bounds: tuple[float, float]

    def __post_init__(self) -> None:
        if self.window.columns.kernel > BIAS or self.window.taps > MAX_TAPS or self.bounds[0] not in (0, -math.inf):
            raise OutOfReachError

    @property
    def pitch(self) -> int:
        return self.window.columns.padded_size

    @property
    def plane_words(self) -> int:
        return self.window.rows.padded_size * self.pitch + self.copied_words

    @property
    def copied_words(self) -> int:
        """A filter that the registers cannot hold is read again and again, so it goes after the plane."""
        taps = self.window.taps
        return taps + 1 if taps > BIAS and self.window.output_pixels > 2 * BLOCK_OUTPUTS else 0

    def _places(self, outputs: int) -> list[int]:
        """The inputs that so many outputs read in one row."""
        axis = self.window.columns
        return sorted({x * axis.stride + tap * axis.dilation for x in range(outputs) for tap in range(axis.kernel)})

    @cached_property
    def _block_outputs(self) -> int:
        widest = min(BLOCK_OUTPUTS, MAX_OFFSET_BYTES // (4 * self.channels) + 1)
        return max(count for count in range(1, widest + 1) if len(self._places(count)) <= PRODUCTS - INPUTS)

    def routine(self) -> Routine:
        """The table has the taps, and then the bias."""
        routine = Routine("depthwise", ["const float *plane", "float *output", "const float *table"], TABLE)
        rows, columns, taps = self.window.rows, self.window.columns, self.window.taps
        self._load(routine, WEIGHTS, TABLE, list(range(taps if taps <= BIAS else 0)))
        self._load(routine, BIAS, TABLE, [taps])
        prepare_clamping(routine, self.bounds)
        blocks, rest = divmod(columns.output_size, self._block_outputs)
        with routine.repeat(rows.output_size, "r4"):
            if blocks:
                with routine.repeat(blocks, "r5"):
                    self._block(routine, self._block_outputs)
            if rest:
                self._block(routine, rest)
            routine.advance(PLANE, 4 * (rows.stride * self.pitch - columns.output_size * columns.stride))
        return routine

    def _load(self, routine: Routine, first_register: int, base: str, words: list[int]) -> None:
        if 4 * max(words, default=0) > MAX_FLOAT_OFFSET_BYTES:
            raise OutOfReachError
        routine.emit(*(f"vldr s{first_register + i}, {address(base, 4 * word)}" for i, word in enumerate(words)))

    def _block(self, routine: Routine, outputs: int) -> None:
        rows, columns, places = self.window.rows, self.window.columns, self._places(outputs)
        routine.emit(f"mov {ROW}, {PLANE}")
        routine.advance(PLANE, 4 * outputs * columns.stride)
        for y in range(rows.kernel):
            self._load(routine, INPUTS, ROW, places)
            taps, first_weight = range(y * columns.kernel, (y + 1) * columns.kernel), WEIGHTS + y * columns.kernel
            if self.window.taps > BIAS:
                self._load(routine, WEIGHTS, TABLE, list(taps))
                first_weight = WEIGHTS
            if y < rows.kernel - 1:
                routine.advance(ROW, 4 * rows.dilation * self.pitch)
            # A result must not be used by the very next instruction, so products are formed a few at a time.
            terms = [(tap, x) for tap in range(columns.kernel) for x in range(outputs)]
            for start in range(0, len(terms), SUMS - PRODUCTS):
                batch = list(enumerate(terms[start : start + SUMS - PRODUCTS], start=PRODUCTS))
                for product, (tap, x) in batch:
                    value = INPUTS + places.index(x * columns.stride + tap * columns.dilation)
                    routine.emit(f"vmul.f32 s{product}, s{value}, s{first_weight + tap}")
                for product, (tap, x) in batch:
                    routine.emit(f"vadd.f32 s{SUMS + x}, s{BIAS if y == tap == 0 else SUMS + x}, s{product}")
        for x in range(outputs):
            self._store(routine, x)
        routine.advance(OUTPUT, 4 * outputs * self.channels)

    def _store(self, routine: Routine, x: int) -> None:
        offset_bytes = 4 * x * self.channels
        if self.bounds == (-math.inf, math.inf) and offset_bytes <= MAX_FLOAT_OFFSET_BYTES:
            routine.emit(f"vstr s{SUMS + x}, {address(OUTPUT, offset_bytes)}")
        else:
            store_clamped(routine, f"s{SUMS + x}", address(OUTPUT, offset_bytes), self.bounds)


def prepare_clamping(routine: Routine, bounds: tuple[float, float]) -> None:
    if math.isfinite(bounds[1]):
        routine.set(CEILING, struct.unpack("<I", struct.pack("<f", bounds[1]))[0])


def store_clamped(routine: Routine, total: str, place: str, bounds: tuple[float, float]) -> None:
    """From zero upwards, floats are in the order of their bits, and those are quicker to compare."""
    routine.emit(f"vmov r3, {total}")
    if bounds[0] == 0:
        routine.emit("bic r3, r3, r3, asr #31")
    if math.isfinite(bounds[1]):
        routine.emit(f"cmp r3, {CEILING}", "it gt", f"movgt r3, {CEILING}")
    routine.emit(f"str r3, {place}")
