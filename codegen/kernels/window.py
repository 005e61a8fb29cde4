"""The geometry of a window that slides over an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from tflite import Padding

from codegen.graph import Operator, require
from codegen.kernels.checks import settle_shape

MAX_EXTENT = 1 << 15


@dataclass(frozen=True)
class Axis:
    input_size: int
    output_size: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0  # before the first element

    @classmethod
    def sliding(
        cls,
        input_size: int,
        kernel: int,
        stride: int,
        dilation: int,
        padding_mode: int,
        explicit: Sequence[int] = (0, 0),
    ) -> Axis:
        """`explicit` is the padding on both sides of a VALID window."""
        extent = (kernel - 1) * dilation + 1
        require(min(kernel, stride, dilation) > 0, "its kernel, stride and dilation must be positive")
        require(max(extent, stride, dilation) < MAX_EXTENT, f"its window spans more than {MAX_EXTENT} elements")
        positions = input_size if padding_mode == Padding.SAME else input_size + sum(explicit) - extent + 1
        require(positions > 0, "its window is larger than its input")
        output_size = -(-positions // stride)
        needed = max(0, (output_size - 1) * stride + extent - input_size)
        padding = needed // 2 if padding_mode == Padding.SAME else explicit[0]
        return cls(input_size, output_size, kernel, stride, dilation, padding)

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def padded_size(self) -> int:
        return (self.output_size - 1) * self.stride + self.extent

    @property
    def used_size(self) -> int:
        return min(self.input_size, self.padded_size - self.padding)

    @property
    def is_padded(self) -> bool:
        return self.padded_size > self.used_size

    @property
    def is_identity(self) -> bool:
        return self.kernel == 1 and self.input_size == self.output_size and not self.is_padded

    def first_read(self, output: int) -> int:
        """No output from this one on reads an element before it."""
        return max(0, output * self.stride - self.padding)

    @property
    def starts(self) -> np.ndarray:
        return np.arange(self.output_size) * self.stride - self.padding


def sliding_axes(operator: Operator, kernel_height: int, kernel_width: int) -> list[Axis]:
    """Its rows and its columns."""
    require(len(operator.input().shape) == len(operator.output.shape) == 4, "it needs 4D tensors")
    options, kernels = operator.options, (kernel_height, kernel_width)
    paddings = options.get("ExplicitPadding", [(0, 0), (0, 0)])
    return [
        Axis.sliding(
            size, kernel, options[f"Stride{a}"], options.get(f"Dilation{a}Factor", 1), options["Padding"], explicit
        )
        for size, kernel, a, explicit in zip(operator.input().shape[1:3], kernels, "HW", paddings, strict=True)
    ]


@dataclass(frozen=True)
class Window:
    batches: int
    rows: Axis
    columns: Axis

    @classmethod
    def of(cls, operator: Operator, kernel_height: int, kernel_width: int) -> Window:
        whole = sliding_axes(operator, kernel_height, kernel_width)
        dropped = operator.options.get("DroppedOutputs", (0, 0))
        rows, columns = (replace(a, output_size=a.output_size - n) for a, n in zip(whole, dropped, strict=True))
        batches, height, width, _ = operator.input().shape
        expected = (batches, rows.output_size, columns.output_size)
        settle_shape(operator.output, (*expected, operator.output.shape[3]))
        require(operator.output.shape[:3] == expected, f"its output should have the shape {expected} by channels")
        if rows.is_identity and columns.is_identity:
            return cls.pointwise(batches * height * width)
        if width == 1 and columns.is_identity:  # kernels are fastest along a row
            rows, columns = columns, rows
        return cls(batches, rows, columns)

    @classmethod
    def pointwise(cls, pixels: int) -> Window:
        return cls(1, Axis(1, 1), Axis(pixels, pixels))

    @property
    def is_pointwise(self) -> bool:
        return self.rows.is_identity and self.columns.is_identity

    @property
    def taps(self) -> int:
        return self.rows.kernel * self.columns.kernel

    @property
    def output_pixels(self) -> int:
        return self.batches * self.rows.output_size * self.columns.output_size

    def lead_bytes(self, input_pixel_bytes: int, output_pixel_bytes: int, pixels_read_ahead: int = 0) -> int:
        """How far below its input the output must start, if pixels are written in order."""
        first_rows = np.arange(self.batches)[:, None] * self.rows.input_size + self.rows.starts.clip(0)
        first_read = (first_rows[..., None] * self.columns.input_size + self.columns.starts.clip(0)).ravel()
        still_needed = np.minimum.accumulate(first_read[::-1])[::-1][pixels_read_ahead:] * input_pixel_bytes
        written = np.arange(1, len(still_needed) + 1) * output_pixel_bytes
        return int((written - still_needed).max(initial=0))
