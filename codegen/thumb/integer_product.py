"""The matrix product with int8 weights, which stay four to a word in flash.

SMLAD wants 16-bit pairs, so a word of weights normally costs two unpacking instructions. The *folded* form
for int8 inputs needs one. With R = 256*w0 + w1 as the stored halfword,

    R * (a0 - 127) + w1 * (256*a1 + 127 - a0) = 256 * (w0 * (a0 - 127) + w1 * a1),

so R is used as it is loaded. It costs eight bits of the accumulator, and is chosen when the weights prove
that no input can overflow the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.thumb.assembly import MAX_OFFSET_BYTES, REGISTERS, Operation, OutOfReachError, Routine, Value, address, op
from codegen.thumb.product import OUTPUT, TILE, WEIGHTS, Product
from codegen.thumb.requantise import compact_parameters, finish_compactly
from codegen.thumb.rescaler import Rescaler

FOLD_BITS = 8
FOLD_OFFSET = 127
FOLD_ADDEND = (-FOLD_OFFSET & 0xFFFF) * 0x10001
FOLD = "sxtab16 {0}, {2}, {1}; eor {1}, {1}, #0x007f007f"
UNPACK = "sxtb16 {0}, {1}, ror #8; sxtb16 {1}, {1}"
# One pixel can do without a tile, at a cycle for each word and block. That pays for few blocks, or saves much RAM.
DIRECT_MAX_CHANNELS, DIRECT_MIN_DEPTH = 20, 1024
MAX_COMPACT_PIXELS = 8  # beyond these, parameters come from RAM, and an instruction costs more than a load


@dataclass(frozen=True)
class IntegerProduct(Product):
    """Leaves plain 32-bit sums of int16 inputs, for C to finish."""

    step_bytes = 8
    result_bytes = 4

    def __post_init__(self) -> None:
        if np.abs(self.weights, dtype=np.int64).sum(axis=1).max() >= self._weight_limit:
            raise OutOfReachError

    _weight_limit = 2**16

    @cached_property
    def folded(self) -> bool:
        return False

    @property
    def tile_pixels(self) -> int:
        reach = MAX_OFFSET_BYTES // (self.result_bytes * (len(self.weights) + 4)) + 1
        return min(self.pixels, 4 if self.folded else 3, reach)

    @property
    def block_channels(self) -> int:
        if self.tile_pixels == 2 and self.folded and self.group_channels % 3 == 0:
            return 3
        return min(self.group_channels, 4 if self.tile_pixels == 1 else 2)

    def _weight_words(self) -> np.ndarray:
        # Unpacking gives the odd bytes first, and those must meet the first word of inputs.
        return (
            np.ascontiguousarray(self.weights.reshape(-1, 4)[:, [2, 0, 3, 1]])
            .view(np.int32)
            .reshape(len(self.weights), -1)
        )

    def _parameter_words(self, members: np.ndarray) -> np.ndarray:
        return np.zeros((len(members), 0), np.int32)

    def _sums(self, pixels: int) -> list[list[str]]:
        return np.reshape(REGISTERS[-pixels * self.block_channels :], (-1, pixels)).tolist()

    def _temporaries(self, pixels: int) -> tuple[str, ...]:
        return REGISTERS[2 : -pixels * self.block_channels]

    def _inputs(self, step: int, pixel: int) -> tuple[list[Operation], list[Value]]:
        """The two pairs of one step, and what makes them."""
        return [], [Value(address(TILE, 4 * ((2 * step + half) * self.tile_pixels + pixel))) for half in range(2)]

    def _steps(self, pixels: int, steps: range, *, opening: bool) -> list[Operation]:
        sums = self._sums(pixels)
        first_word = self._leading_words if opening else 0
        # A bias waits in the sum of the last pixel, and the others start from there.
        operations = [op(f"ldr {row[-1]}, {address(WEIGHTS, 4 * c)}") for c, row in enumerate(sums[:first_word])]
        for step in steps:
            words = [
                Value(address(WEIGHTS, 4 * (self._leading_words + step * len(sums) + c))) for c in range(len(sums))
            ]
            inputs = [self._inputs(step, pixel) for pixel in range(pixels)]
            operations += [operation for making, _ in inputs for operation in making]
            if pixels == 1 or len(sums) > 2:  # a channel at a time needs the fewest registers
                order = [([channel], half) for channel in range(len(sums)) for half in range(2)]
            else:
                order = [(list(range(len(sums))), half) for half in range(2)]
            for channels, half in order:
                pairs = {c: words[c] if half or self.folded else Value(key=words[c]) for c in channels}
                if half or not self.folded:
                    operations += [
                        op("sxtb16 {0}, {1}" + ("" if half else ", ror #8"), pairs[c], words[c]) for c in channels
                    ]
                is_first = opening and step == half == 0
                text = "smuad {0}, {1}, {2}" if is_first and not self._leading_words else "smlad {0}, {1}, {2}, {3}"
                operations += [
                    op(text, sums[c][p], pairs[c], inputs[p][1][half], sums[c][-1 if is_first else p])
                    for p in range(pixels)
                    for c in channels
                ]
        return operations

    def _epilogue(self, pixels: int, first_word: int) -> list[Operation]:
        store = "strb" if self.result_bytes == 1 else "str"
        return [
            op(
                f"{store} {{1}}, {address('{0}', (pixel * len(self.weights) + channel) * self.result_bytes)}",
                "r2" if self._holds_output else OUTPUT,
                total,
            )
            for channel, row in enumerate(self._sums(pixels))
            for pixel, total in enumerate(row)
        ]


@dataclass(frozen=True)
class Int8Product(IntegerProduct):
    """From int8 inputs to finished int8 outputs."""

    bias: np.ndarray  # with the input's zero point folded in
    scaling: OutputScaling
    is_one_run: bool  # a dense layer on a single row

    cell_bytes = 8
    result_bytes = 1
    _weight_limit = 2**23

    @cached_property
    def _fold_correction(self) -> np.ndarray:
        return FOLD_OFFSET * self.weights[:, ::2].sum(axis=1, dtype=np.int64)

    @cached_property
    def folded(self) -> bool:
        fits_halfword = not np.any((self.weights[:, ::2] == -128) & (self.weights[:, 1::2] < 0))
        bounds = np.array(sum_bounds(self.weights)) - self._fold_correction
        return fits_halfword and bool(np.abs(bounds).max() < 2**23)

    @property
    def reads_input_directly(self) -> bool:  # type: ignore[override]
        channels, depth = self.weights.shape
        return self.is_one_run and (channels <= DIRECT_MAX_CHANNELS or depth >= DIRECT_MIN_DEPTH)

    @property
    def step_bytes(self) -> int:  # type: ignore[override]
        return 4 if self.reads_input_directly else 8

    @property
    def _holds_output(self) -> bool:
        return self.folded and self.tile_pixels * self.block_channels <= 4 and not self.reads_input_directly

    def _weight_words(self) -> np.ndarray:
        packed = 256 * self.weights[:, ::2].astype(np.int16) + self.weights[:, 1::2] if self.folded else self.weights
        return np.ascontiguousarray(packed).view(np.int32)

    @property
    def _leading_words(self) -> int:
        return self.block_channels if self._compact is None and self._sums_are_raised else 0

    @property
    def _sums_are_raised(self) -> bool:
        """Whether folding has left them as the rescaler takes them."""
        return self.folded and self._rescaler.scale_bits == FOLD_BITS

    def _parameter_words(self, members: np.ndarray) -> np.ndarray:
        """The biases, and then the rest for each channel, or only once where all have the same."""
        if self._compact is not None:
            return self._compact[members].reshape(len(members), -1)
        table = self._rescaler.table
        scalings = table[members[:, : 1 if self._shares_scaling else None], 1:]
        return np.hstack([table[members, 0], scalings.reshape(len(members), -1)])

    @cached_property
    def _compact(self) -> np.ndarray | None:
        if self.pixels > MAX_COMPACT_PIXELS or (self._shares_scaling and self.block_channels > 2):
            return None
        correction = self._fold_correction if self.folded else 0
        least, most = sum_bounds(self.weights)
        return compact_parameters(self.scaling, self.bias + correction, least - correction, most - correction)

    @cached_property
    def _shares_scaling(self) -> bool:
        return bool(np.all(self._rescaler.table[:, 1:] == self._rescaler.table[0, 1:]))

    @cached_property
    def _rescaler(self) -> Rescaler:
        correction = self._fold_correction if self.folded else 0
        bounds = [bound - correction for bound in sum_bounds(self.weights)]
        return Rescaler.of(self.scaling, self.bias + correction, bounds, [FOLD_BITS] if self.folded else range(2, 12))

    def _prepare_widening(self, routine: Routine) -> None:
        if self.folded:
            routine.set("r3", FOLD_ADDEND)

    def _widened(self, word: Value, place: int) -> Operation:
        stores = f"; str {{0}}, {address('r1', place)}; str {{1}}, {address('r1', place + 4)}"
        return op((FOLD if self.folded else UNPACK) + stores, "r12", word, "r3")

    def _temporaries(self, pixels: int) -> tuple[str, ...]:
        return super()._temporaries(pixels)[: -1 if self.reads_input_directly else None]

    def _inputs(self, step: int, pixel: int) -> tuple[list[Operation], list[Value]]:
        if not self.reads_input_directly:
            pitch = self.strip_pitch_bytes
            place = 8 * step + pixel * pitch if pitch else 8 * (step * self.tile_pixels + pixel)
            return [], [Value(address(TILE, place + 4 * half)) for half in range(2)]
        word, addend = Value(address(TILE, 4 * step)), super()._temporaries(1)[-1]
        first = Value(key=word)
        setting = []
        if step == 0:
            setting.append(op(f"movw {addend}, #{FOLD_ADDEND & 0xFFFF}; movt {addend}, #{FOLD_ADDEND >> 16}"))
        return [*setting, op(FOLD if self.folded else UNPACK, first, word, addend)], [first, word]

    def _epilogue(self, pixels: int, first_word: int) -> list[Operation]:
        finish = self._finish if self._compact is None else self._finish_compactly
        return finish(pixels, first_word) + super()._epilogue(pixels, first_word)

    def _finish_compactly(self, pixels: int, first_word: int) -> list[Operation]:
        operations = []
        for channel, row in enumerate(self._sums(pixels)):
            packed, multiplier = (Value(address(WEIGHTS, 4 * (first_word + 2 * channel + i))) for i in range(2))
            if self.folded:
                bias = Value(key=packed)
                operations.append(op("asr {0}, {1}, #8", bias, packed))
                operations += [op("add {0}, {1}, {0}, asr #8", total, bias) for total in row]
            else:
                operations += [op("add {0}, {0}, {1}, asr #8", total, packed) for total in row]
            operations += [finish_compactly(total, packed, multiplier, self.scaling) for total in row]
        return operations

    def _finish(self, pixels: int, first_word: int) -> list[Operation]:
        operations, rescaler = [], self._rescaler
        raising = f"asr #{FOLD_BITS - 1}" if self.folded else f"lsl #{rescaler.scale_bits}"
        for channel, row in enumerate(self._sums(pixels)):
            start = self.block_channels + channel * (rescaler.words - 1) * (not self._shares_scaling)
            words = (channel, *range(start, start + rescaler.words - 1))
            bias, *others = (Value(address(WEIGHTS, 4 * (first_word + word))) for word in words)
            if not self._leading_words:
                operations += [op(f"add {{0}}, {{1}}, {{0}}, {raising}", total, bias) for total in row]
            operations += rescaler.operations(row, others)
        return operations


@dataclass(frozen=True)
class SharedInt8Product(Int8Product):
    """Leaves plain 32-bit sums, for C to finish. Its stream then serves every layer that has these weights."""

    result_bytes = 4

    @property
    def _leading_words(self) -> int:
        return 0

    def _parameter_words(self, members: np.ndarray) -> np.ndarray:
        return self._fold_correction[members].astype(np.int32) if self.folded else np.zeros((len(members), 0), np.int32)

    def _epilogue(self, pixels: int, first_word: int) -> list[Operation]:
        operations = []
        for channel, row in enumerate(self._sums(pixels) if self.folded else []):
            correction = Value(address(WEIGHTS, 4 * (first_word + channel)))
            operations += [op("add {0}, {1}, {0}, asr #8", total, correction) for total in row]
        return operations + IntegerProduct._epilogue(self, pixels, first_word)
