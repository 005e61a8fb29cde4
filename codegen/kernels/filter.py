"""Convolution, depthwise convolution and dense layers, brought to one form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tflite import TensorType

from codegen.fixed_point import activation_range
from codegen.graph import Operator, Tensor, require
from codegen.kernels.checks import common_type, require_size
from codegen.kernels.scaling import OutputScaling, sum_bounds
from codegen.kernels.window import Window
from codegen.thumb.rescaler import Rescaler


@dataclass(frozen=True)
class Filter:
    operator: Operator
    window: Window
    source: Tensor
    input_channels: int
    kernel: np.ndarray  # output channels, taps, input channels of a group

    def __post_init__(self) -> None:
        kind = common_type(self.source, self.operator.output)
        require(
            self.kernel.dtype == (np.float32 if kind == "float32" else np.int8),
            f"it mixes {self.kernel.dtype} weights with {kind} activations",
        )
        require(
            self.input_channels % self.group_inputs == 0 and self.channels % self.groups == 0,
            "its weights do not fit its input's channels",
        )
        require_size(self.operator.output, self.window.output_pixels * self.channels)

    @property
    def channels(self) -> int:
        return len(self.kernel)

    @property
    def group_inputs(self) -> int:
        return self.kernel.shape[2]

    @property
    def groups(self) -> int:
        return self.input_channels // self.group_inputs

    @property
    def is_depthwise(self) -> bool:
        return self.group_inputs == 1 and self.groups > 1

    @cached_property
    def scaling(self) -> OutputScaling:
        return OutputScaling.of(self.operator, self.source, self.operator.input(1), self.channels)

    @property
    def bounds(self) -> tuple[float, float]:
        return activation_range(self.operator)

    @cached_property
    def bias(self) -> np.ndarray:
        """Its type decides how the reference rounds."""
        allowed = {"float32": ("float32",), "int8": ("int32",), "int16": ("int64", "int32")}[self.source.dtype.name]
        tensor = self.operator.optional_input(2)
        if tensor is None:
            is_narrow = self.operator.options.get("QuantizedBiasType") == TensorType.INT32
            return np.zeros(self.channels, allowed[-1 if is_narrow else 0])
        common_type(tensor, allowed=allowed)
        return tensor.values.reshape(self.channels)

    @cached_property
    def high_word_multipliers(self) -> np.ndarray | None:
        """Where 64-bit sums provably fit 32 bits, one rounded high product is the reference's whole rescaling."""
        if self.bias.dtype != np.int64 or self.source.zero_point:
            return None
        extremes = np.abs(self.bias / 1.0) + 32768 * np.abs(self.kernel, dtype=np.int64).sum(axis=(1, 2))
        coarse, raised_bits = np.minimum((self.scaling.multipliers + 2**15) >> 16, 32767), 17 + self.scaling.shifts
        fits = extremes.max() < 2**31 and raised_bits.min() >= 0 and raised_bits.max() <= 16
        return (coarse << raised_bits).astype(np.int32) if fits else None

    @property
    def output_tables(self) -> dict[str, np.ndarray]:
        """What `finish_sum` in window.j2 reads."""
        if self.source.dtype.kind == "f":
            return {"bias": self.bias}
        if self.high_word_multipliers is not None:
            return {"bias": self.bias.astype(np.int32), "multipliers": self.high_word_multipliers}
        multipliers, shifts = self.scaling.multipliers.astype(np.int32), self.scaling.shifts.astype(np.int8)
        if self.shares_weights and self.has_one_scale:
            multipliers, shifts = multipliers[:1], shifts[:1]
        return {"bias": self.bias, "multipliers": multipliers, "shifts": shifts}

    @property
    def shares_weights(self) -> bool:
        return self.source.dtype == np.int8 and self.groups == 1 and "SharesWeights" in self.operator.options

    @property
    def is_plain_int8(self) -> bool:
        """One image and one group, with weights of its own."""
        return self.source.dtype == np.int8 and self.groups == self.window.batches == 1 and not self.shares_weights

    @property
    def has_one_scale(self) -> bool:
        return len(self.operator.input(1).scales) == 1

    @property
    def leaves_sums(self) -> bool:
        """Whether the assembly stops at 32-bit sums, which C then finishes."""
        return self.source.dtype == np.int16 or self.shares_weights

    @property
    def bias_for_raw_inputs(self) -> np.ndarray:
        """The bias when inputs keep their zero point, and padding is filled with it."""
        return self.bias - self.source.zero_point * self.kernel.sum(axis=(1, 2), dtype=np.int64)

    @cached_property
    def depthwise_rescaler(self) -> Rescaler:
        """Those kernels keep 16 bits for a weight, and so can raise it by up to eight."""
        return Rescaler.of(self.scaling, self.bias_for_raw_inputs, sum_bounds(self.kernel[:, :, 0]), range(2, 9))

    def lead_bytes(self, pixels_read_ahead: int = 0) -> int:
        size = self.source.dtype.itemsize
        return self.window.lead_bytes(self.input_channels * size, self.channels * size, pixels_read_ahead)
