"""How much faster than real time a PPK2 recording is integrated. Fails below 50 times.

python -m benchmarks.power_decoding
"""

import sys
import time

import numpy as np

from host.board.virtual.profiler import METADATA
from host.power.__main__ import PIECE_BYTES
from host.power.calibration import Calibration
from host.power.samples import SAMPLE_RATE_HZ, encode_samples
from host.power.windows import WindowIntegrator

RECORDING_S = 30
TARGET_PACE = 50


def pace(samples_per_range: int) -> float:
    random, times = np.random.default_rng(0), np.arange(RECORDING_S * SAMPLE_RATE_HZ)
    stream = encode_samples(
        random.integers(200, 4000, len(times)), 2 + times // samples_per_range % 3, times // 5000 % 2
    )
    integrator, start_s = WindowIntegrator(Calibration.parse(METADATA), 3000), time.perf_counter()
    for start in range(0, len(stream), PIECE_BYTES):
        integrator.feed(stream[start : start + PIECE_BYTES])
    return RECORDING_S / (time.perf_counter() - start_s)


def main() -> int:
    paces = {samples: pace(samples) for samples in (5000, 50, 3)}
    for samples, value in paces.items():
        print(f"A change of range every {samples} samples: {value:.0f} times real time")
    return 1 if min(paces.values()) < TARGET_PACE else 0


if __name__ == "__main__":
    sys.exit(main())
