"""An export's self-test vector. Its input is a hash of each position, so that it takes no flash."""

from dataclasses import dataclass

import numpy as np

from codegen.graph import Graph, Tensor
from codegen.native import NativeModel

MULTIPLIERS = (2654435761, 2246822519)
TRIALS, MAX_TRIAL_WORK = 24, 200_000_000
FLOAT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class SelfTest:
    seed: int
    shift: int  # makes the input quieter
    outputs: list[np.ndarray]

    @property
    def tolerances(self) -> list[float]:
        return [FLOAT_TOLERANCE * float(np.abs(v[np.isfinite(v)]).max(initial=1e-3)) for v in self.outputs]


def self_test(graph: Graph) -> SelfTest:
    """Of several inputs, the one with the most varied outputs. A saturated softmax would hide a fault."""
    work = sum(operator.multiply_adds + sum(t.size for t in operator.outputs) for operator in graph.operators)
    model, tests = NativeModel(graph), []
    for trial in range(min(TRIALS, 1 + MAX_TRIAL_WORK // (work + 1))):
        seed, shift = trial << 24, trial % 8
        outputs = model.run([_test_input(tensor, seed, shift)[None] for tensor in graph.inputs])
        tests.append(SelfTest(seed, shift, [values[0] for values in outputs]))
    return max(tests, key=_variety)


def _variety(test: SelfTest) -> tuple[int, float]:
    values = np.concatenate([output.ravel().astype(float) for output in test.outputs])
    values = values[np.isfinite(values)]
    return len(np.unique(values.round(2))), -float(np.abs(values).max(initial=0))


def _test_input(tensor: Tensor, seed: int, shift: int) -> np.ndarray:
    hashes = (np.arange(tensor.size, dtype=np.uint32) + seed) * np.uint32(MULTIPLIERS[0])
    hashes = ((hashes ^ hashes >> 15) * np.uint32(MULTIPLIERS[1])).view(np.int32)
    if tensor.dtype.kind == "f":
        return ((hashes >> 16 >> shift) / 16384).astype(tensor.dtype)
    if not len(tensor.scales):  # plain integers may be indices, for which 0 is always valid
        return np.zeros(tensor.size, tensor.dtype)
    return (hashes >> (32 - 8 * min(tensor.dtype.itemsize, 4)) >> shift).astype(tensor.dtype)
