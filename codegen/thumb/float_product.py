"""The float32 matrix product.

The FPU's multiply-add takes three cycles, and a multiplication followed by an addition two, as long as no
result is used by the very next instruction. So products are formed a few at a time, and then added.
"""

import math
import struct
from dataclasses import dataclass

import numpy as np

from codegen.thumb.assembly import Operation, address, op
from codegen.thumb.product import OUTPUT, TILE, WEIGHTS, Product

INPUTS, FACTORS, PRODUCTS, SUMS = 0, 4, 12, 16  # the first FPU register of each
PRODUCT_REGISTERS = 4


@dataclass(frozen=True)
class FloatProduct(Product):
    bias: np.ndarray
    bounds: tuple[float, float]

    result_bytes = 4
    straight_steps = 8

    @property
    def tile_pixels(self) -> int:
        return min(self.pixels, 4)

    @property
    def block_channels(self) -> int:
        widest = 8 if self.tile_pixels <= 2 else 4
        blocks = -(-self.group_channels // widest)
        return -(-self.group_channels // blocks)

    def _weight_words(self) -> np.ndarray:
        return np.ascontiguousarray(self.weights).view(np.int32)

    def _parameter_words(self, members: np.ndarray) -> np.ndarray:
        return self.bias.view(np.int32)[members]

    def _temporaries(self, pixels: int) -> tuple[str, ...]:
        return ("r2",)

    def _load(self, first_register: int, count: int, base: str, first_word: int) -> list[Operation]:
        return [op(f"vldr s{first_register + i}, {address(base, 4 * (first_word + i))}") for i in range(count)]

    def _steps(self, pixels: int, steps: range, *, opening: bool) -> list[Operation]:
        operations, channels = [], self.block_channels
        pairs = list(np.ndindex(pixels, channels))
        for step in steps:
            operations += self._load(INPUTS, pixels, TILE, step * self.tile_pixels)
            operations += self._load(FACTORS, channels, WEIGHTS, step * channels)
            for start in range(0, len(pairs), PRODUCT_REGISTERS):
                batch = list(enumerate(pairs[start : start + PRODUCT_REGISTERS]))
                first = SUMS + start if opening and step == 0 else PRODUCTS
                operations += [op(f"vmul.f32 s{first + i}, s{INPUTS + p}, s{FACTORS + c}") for i, (p, c) in batch]
                if first == PRODUCTS:
                    operations += [
                        op(f"vadd.f32 s{SUMS + start + i}, s{SUMS + start + i}, s{first + i}") for i, _ in batch
                    ]
        return operations

    def _epilogue(self, pixels: int, first_word: int) -> list[Operation]:
        channels = self.block_channels
        sums = [f"s{SUMS + index}" for index in range(pixels * channels)]
        operations = self._load(FACTORS, channels, WEIGHTS, first_word)
        operations += [op(f"vadd.f32 {total}, {total}, s{FACTORS + i % channels}") for i, total in enumerate(sums)]
        for bound, beyond in zip(self.bounds, ("mi", "gt"), strict=True):
            if math.isfinite(bound):
                (bits,) = struct.unpack("<I", struct.pack("<f", bound))
                operations.append(op(f"movw r3, #{bits & 0xFFFF}; movt r3, #{bits >> 16}; vmov s0, r3"))
                clamp = "vcmp.f32 {0}, s0; vmrs APSR_nzcv, fpscr; it {1}; vmov{1}.f32 {0}, s0"
                operations += [op(clamp, total, beyond) for total in sums]
        for pixel in range(pixels):
            listed = ", ".join(sums[pixel * channels :][:channels])
            operations.append(op("vstmia {0}, {{" + listed + "}}", OUTPUT))
            if pixel < pixels - 1:
                pitch = 4 * len(self.weights)
                operations.append(op(f"movw r3, #{pitch & 0xFFFF}; movt r3, #{pitch >> 16}; add {{0}}, r3", OUTPUT))
        return operations
