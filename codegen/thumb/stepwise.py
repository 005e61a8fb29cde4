"""The int8 depthwise convolution with only a few outputs for each channel, as in a stream.

Nothing is used often enough to repay a copy. Inputs are loaded as bytes, and weights stay four to a word.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.kernels.window import Window
from codegen.thumb.assembly import REGISTERS, Operation, OutOfReachError, Routine, Value, address, op
from codegen.thumb.requantise import compact_parameters, finish_compactly

INPUT, OUTPUT, TABLE, COUNTER = "r0", "r1", "r2", "r3"
MAX_OUTPUTS = 5
MAX_PRODUCTS = 160  # of one channel: what fits the instruction cache
ROUND_PRODUCTS = 56  # more channels in a round would cost more in cache misses than they save in branches


@dataclass(frozen=True)
class StepwiseFilter:
    window: Window
    weights: np.ndarray  # channels by taps
    bias: np.ndarray  # with the input's zero point folded in
    scaling: OutputScaling

    def __post_init__(self) -> None:
        window = self.window
        is_small = window.output_pixels <= MAX_OUTPUTS and window.output_pixels * window.taps <= MAX_PRODUCTS
        if not is_small or window.batches > 1 or window.rows.is_padded or window.columns.is_padded:
            raise OutOfReachError

    @property
    def _reads_words(self) -> bool:
        """With one output, four channels' sums fit the registers, and two taps share each multiplication."""
        return self.window.output_pixels == 1 and len(self.weights) % 4 == 0 and self.window.taps <= MAX_PRODUCTS // 4

    @cached_property
    def _round_channels(self) -> int:
        if self._reads_words:
            return 4
        products = self.window.output_pixels * self.window.taps
        return max(n for n in (1, 2, 4) if n == 1 or (len(self.weights) % n == 0 and n * products <= ROUND_PRODUCTS))

    def table(self) -> np.ndarray:
        """A row for each round: its channels' parameters, and then their taps."""
        parameters = compact_parameters(self.scaling, self.bias, *sum_bounds(self.weights))
        if parameters is None:
            raise OutOfReachError
        rounds = len(self.weights) // self._round_channels
        if self._reads_words:
            paired = self.window.taps // 2 * 2
            pairs = self.weights[:, :paired].reshape(rounds, 4, paired // 2, 2).swapaxes(1, 2)
            taps = np.hstack([pairs.reshape(rounds, -1), self.weights[:, paired:].reshape(rounds, -1)])
        else:
            taps = self.weights.reshape(rounds, -1)
            taps = np.pad(taps, ((0, 0), (0, -taps.shape[1] % 4)))
        # Unpacking gives the even bytes first.
        words = np.ascontiguousarray(taps.reshape(-1, 4)[:, [0, 2, 1, 3]]).view(np.int32)
        return np.hstack([parameters.reshape(rounds, -1), words.reshape(rounds, -1)])

    def routine(self) -> Routine:
        routine = Routine("depthwise", ["const int8_t *input", "int8_t *output", "const int32_t *table"])
        count, unpacked = self._round_channels, set[int]()
        if self._reads_words:
            operations, temporaries, results = self._four_channels(), REGISTERS[4:-4], 2
        else:
            operations = [operation for channel in range(count) for operation in self._channel(channel, unpacked)]
            temporaries, results = REGISTERS[4:], 1
        with routine.repeat(len(self.weights) // count, COUNTER):
            routine.schedule(operations, temporaries, result_registers=results)
            routine.advance(INPUT, count)
            routine.advance(OUTPUT, count)
            routine.advance(TABLE, 4 * (2 * count + -(-count * self.window.taps // 4)))
        return routine

    def _products(self) -> list[tuple[int, int, int]]:
        """The input pixel, tap and output of each, in the order that needs the fewest registers."""
        rows, columns = self.window.rows, self.window.columns
        products = []
        for output, (top, left) in enumerate(np.ndindex(rows.output_size, columns.output_size)):
            for tap, (y, x) in enumerate(np.ndindex(rows.kernel, columns.kernel)):
                row, column = top * rows.stride + y * rows.dilation, left * columns.stride + x * columns.dilation
                products.append((row * columns.input_size + column, tap, output))
        return sorted(products)

    def _four_channels(self) -> list[Operation]:
        sums, operations = REGISTERS[-4:], []
        inputs = [Value(address(INPUT, pixel * len(self.weights))) for pixel, _, _ in self._products()]
        weights = [Value(address(TABLE, 4 * (8 + tap))) for tap in range(len(inputs))]
        for tap in range(0, len(inputs) - 1, 2):
            low, high = Value(key=("mixed", tap)), inputs[tap + 1]
            operations.append(op("pkhbt {0}, {1}, {2}, lsl #16", low, inputs[tap], high))
            operations.append(op("pkhtb {0}, {0}, {1}, asr #16", high, inputs[tap]))
            text = "smlad {0}, {1}, {2}, {0}" if tap else "smuad {0}, {1}, {2}"
            for half, word in enumerate((low, high)):
                for odd, pair in enumerate(zip(*_unpack(operations, word, weights[tap + half]), strict=True)):
                    operations.append(op(text, sums[2 * half + odd], *pair))
        if len(inputs) % 2:
            values, taps = _unpack(operations, inputs[-1], weights[-1])
            for channel, total in enumerate(sums):
                halves = "bt"[channel // 2] + "bt"[channel % 2]
                text = (
                    f"smla{halves} {{0}}, {{1}}, {{2}}, {{0}}"
                    if len(inputs) > 1
                    else f"smul{halves} {{0}}, {{1}}, {{2}}"
                )
                operations.append(op(text, total, values[channel % 2], taps[channel // 2]))
        for channel, total in enumerate(sums):
            packed, multiplier = self._parameters(channel)
            operations.append(op("add {0}, {0}, {1}, asr #8", total, packed))
            operations.append(finish_compactly(total, packed, multiplier, self.scaling))
            operations.append(op(f"strb {{0}}, {address(OUTPUT, channel)}", total))
        return operations

    @staticmethod
    def _parameters(channel: int) -> tuple[Value, Value]:
        return Value(address(TABLE, 8 * channel)), Value(address(TABLE, 8 * channel + 4))

    def _channel(self, channel: int, unpacked: set[int]) -> list[Operation]:
        channels = len(self.weights)
        packed, multiplier = self._parameters(channel)
        bias, sums = Value(key=("bias", channel)), dict[int, Value]()
        operations = [op("asr {0}, {1}, #8", bias, packed)]
        for pixel, tap, output in self._products():
            pair, half = divmod(channel * self.window.taps + tap, 2)
            weights = Value(key=("weights", pair))
            if pair not in unpacked:
                word = Value(address(TABLE, 4 * (2 * self._round_channels + pair // 2)))
                operations.append(op("sxtb16 {0}, {1}" + (", ror #8" if pair % 2 else ""), weights, word))
                unpacked.add(pair)
            addend = sums.get(output, bias)
            total = sums.setdefault(output, Value(key=("sum", channel, output)))
            value = Value(address(INPUT, pixel * channels + channel), "ldrsb")
            operations.append(op(f"smlab{'bt'[half]} {{0}}, {{1}}, {{2}}, {{3}}", total, value, weights, addend))
        operations += [finish_compactly(total, packed, multiplier, self.scaling) for total in sums.values()]
        return operations + [
            op(f"strb {{0}}, {address(OUTPUT, output * channels + channel)}", total) for output, total in sums.items()
        ]


def _unpack(operations: list[Operation], *words: Value) -> list[tuple[Value, Value]]:
    """Appends what widens each word's even and odd bytes, and returns those."""
    halves = [(Value(key=("even", word)), word) for word in words]
    for even, word in halves:
        operations.append(op("sxtb16 {0}, {1}; sxtb16 {1}, {1}, ror #8", even, word))
    return halves
