"""A filter along one channel of int16 samples, such as a first difference or the low-pass before decimation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.kernels.window import Axis
from codegen.thumb.assembly import REGISTERS, Operation, Routine, Value, address, op

INPUT, OUTPUT, COUNTER = "r0", "r1", "r2"
PARAMETERS = ("const int16_t *input", "int16_t *output")
BLOCK_OUTPUTS = 6  # even, so that every block starts on a word
ROUND_PRODUCTS = 100  # enough to hide the loop's own cycles
DIFFERENCE_ROUND_WORDS = 16


@dataclass(frozen=True)
class Fir:
    """Each output is the sum of products plus `bias`, divided by 2**shift, rounded and saturated."""

    axis: Axis
    taps: np.ndarray
    bias: int
    shift: int
    rounds_twice: bool  # first half up by one bit, then half away from zero; otherwise once, half up

    def routine(self) -> Routine:
        routine = Routine("fir", PARAMETERS)
        done = self._differences(routine) if self._difference_gain else 0
        self._products(routine, self.axis.output_size - done)
        return routine

    @property
    def _difference_gain(self) -> float | None:
        """Set where packed subtraction does the filter's work."""
        is_adjacent = len(self.taps) == 2 and self.axis.stride == self.axis.dilation == 1
        if not is_adjacent or self.bias or self.taps.sum(dtype=int):
            return None
        gain = int(self.taps[1]) / 2**self.shift
        return gain if abs(gain) == 1 or (abs(gain) == 0.5 and not self.rounds_twice) else None

    def _differences(self, routine: Routine) -> int:
        """Two outputs at a time. Returns how many it leaves done."""
        gain = self._difference_gain or 0
        rounds, zero = self.axis.output_size // (2 * DIFFERENCE_ROUND_WORDS), "r3"
        words = [Value(address(INPUT, 4 * index)) for index in range(DIFFERENCE_ROUND_WORDS + 1)]
        operations = []
        for index in range(DIFFERENCE_ROUND_WORDS):
            later = Value(key=index)
            ahead, behind = ("{0}", "{1}") if gain > 0 else ("{1}", "{0}")
            text = "lsr {0}, {1}, #16; pkhbt {0}, {0}, {2}, lsl #16; "
            if abs(gain) == 1:
                text += f"qsub16 {{0}}, {ahead}, {behind}"
            else:  # halving rounds down, so the opposite difference is halved and negated
                text += f"shsub16 {{0}}, {behind}, {ahead}; qsub16 {{0}}, {zero}, {{0}}"
            operations.append(op(f"{text}; str {{0}}, {address(OUTPUT, 4 * index)}", later, *words[index : index + 2]))
        if rounds:
            routine.set(zero, 0)
            with routine.repeat(rounds, COUNTER):
                routine.schedule(operations, REGISTERS[4:], result_registers=1)
                routine.advance(INPUT, 4 * DIFFERENCE_ROUND_WORDS)
                routine.advance(OUTPUT, 4 * DIFFERENCE_ROUND_WORDS)
        return 2 * DIFFERENCE_ROUND_WORDS * rounds

    def _products(self, routine: Routine, outputs: int) -> None:
        if not outputs:
            return
        slots = {}
        for word in dict.fromkeys([self._start, *self._weight_words]):
            slots[word] = Value(routine.slot())
            routine.set("r3", word)
            routine.emit(f"str r3, {slots[word].source}")
        round_outputs = BLOCK_OUTPUTS * max(1, ROUND_PRODUCTS // (BLOCK_OUTPUTS * (len(self._pairs(0)) + 2)))
        rounds, rest = divmod(outputs, round_outputs)
        if rounds:
            with routine.repeat(rounds, COUNTER, on_stack=True):
                self._blocks(routine, round_outputs, slots)
                routine.advance(INPUT, 2 * round_outputs * self.axis.stride)
                routine.advance(OUTPUT, 2 * round_outputs)
        self._blocks(routine, rest, slots)

    def _blocks(self, routine: Routine, count: int, slots: dict[int, Value]) -> None:
        for first in range(0, count, BLOCK_OUTPUTS):
            sums = dict(zip(range(first, min(first + BLOCK_OUTPUTS, count)), REGISTERS[::-1], strict=False))
            products = [
                (self._instruction(pair), word, total)
                for output, total in sums.items()
                for word, pair in self._pairs(output).items()
            ]
            products.sort(key=lambda product: (self._weight_words.index(product[0][1]) // 2, product[1]))
            operations, started = [], set()
            for (mnemonic, weight), word, total in products:
                addend = total if total in started else slots[self._start]
                samples = Value(address(INPUT, 4 * word))
                operations.append(op(mnemonic + " {0}, {1}, {2}, {3}", total, samples, slots[weight], addend))
                started.add(total)
            operations += [self._finish(total, output) for output, total in sums.items()]
            routine.schedule(operations, REGISTERS[2 : -len(sums)])

    @property
    def _start(self) -> int:
        return self.bias + (1 if self.rounds_twice else (1 << self.shift) >> 1)

    def _finish(self, total: str, output: int) -> Operation:
        text, shift = "", self.shift
        if self.rounds_twice:
            shift -= 1
            text = f"asr {{0}}, {{0}}, #1; add {{0}}, {{0}}, {{0}}, asr #31; add {{0}}, {{0}}, #{1 << (shift - 1)}; "
        text += "ssat {0}, #16, {0}" + (f", asr #{shift}" if shift else "")
        return op(f"{text}; strh {{0}}, {address(OUTPUT, 2 * output)}", total)

    def _pairs(self, output: int) -> dict[int, tuple[int, int]]:
        """For each word of input, the taps that meet its halves."""
        words: dict[int, list[int]] = {}
        for index, tap in enumerate(self.taps.tolist()):
            place = output * self.axis.stride + index * self.axis.dilation
            words.setdefault(place // 2, [0, 0])[place % 2] = tap
        return {word: (low, high) for word, (low, high) in words.items()}

    @staticmethod
    def _instruction(pair: tuple[int, int]) -> tuple[str, int]:
        """A pair and its mirror image share a word of weights, which halves those of a symmetric filter."""
        low, high = sorted(pair)
        return "smlad" if (low, high) == pair else "smladx", (high << 16) + (low & 0xFFFF)

    @cached_property
    def _weight_words(self) -> list[int]:
        return list(dict.fromkeys(self._instruction(p)[1] for output in (0, 1) for p in self._pairs(output).values()))
