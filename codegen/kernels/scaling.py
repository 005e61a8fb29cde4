"""How the sums of a quantised convolution or dense layer become its outputs."""

from dataclasses import dataclass

import numpy as np

from codegen.fixed_point import activation_range, quantise_multiplier, rescale
from codegen.graph import Operator, Tensor, require


@dataclass(frozen=True)
class OutputScaling:
    multipliers: np.ndarray
    shifts: np.ndarray
    zero_point: int
    low: int
    high: int

    @classmethod
    def of(cls, operator: Operator, source: Tensor, weights: Tensor, channels: int) -> OutputScaling:
        require(len(weights.scales) in (1, channels), "its weights need one scale, or one for each channel")
        require(not weights.zero_points.any(), "its weights must have a zero point of 0")
        products = source.scale * weights.scales.astype(np.float64)
        pairs = [quantise_multiplier(product / operator.output.scale) for product in products.tolist()]
        multipliers, shifts = np.broadcast_to(pairs, (channels, 2)).T
        return cls(multipliers, shifts, operator.output.zero_point, *activation_range(operator))

    def apply(self, channel: int, total: int) -> int:
        scaled = int(rescale(total, self.multipliers[channel], self.shifts[channel])) + self.zero_point
        return min(max(scaled, self.low), self.high)

    def apply_to_all(self, totals: np.ndarray) -> np.ndarray:
        """The last axis is the channels."""
        return (rescale(totals, self.multipliers, self.shifts) + self.zero_point).clip(self.low, self.high)


def sum_bounds(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest sum that each row of weights can give with int8 inputs."""
    positive = weights.clip(min=0).sum(axis=1, dtype=np.int64)
    negative = weights.clip(max=0).sum(axis=1, dtype=np.int64)
    return 127 * negative - 128 * positive, 127 * positive - 128 * negative
