"""Foresees a network's quality from its shape and its training, by a Gaussian process on the log of the error.

One brief training is a noisy witness. Many of like networks, with their steps allowed for, say far more.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

REMEMBERED = 200
LEAST_ERROR = 0.01
WORST_KEPT_SHARE = 0.9  # a few networks fail outright, which says little about the others
STEPS = "steps"
# How the log of the error is expected to change with the log of each, until the search has learnt better.
EXPECTED_SLOPES = {
    "products": -0.2,
    "least width": -0.05,
    "share in reach": -0.15,
    "frames heard": -0.2,
    "sound heard": -0.2,
    "bands heard": -0.07,
    STEPS: -0.2,
}
# As shares of the spread that is left: of a slope, of what no slope explains, and of the noise.
SLOPE_SPREAD, LOCAL_SPREAD, NOISE_SPREADS = 0.5, 0.6, (0.25, 0.5, 1.0)
LOCAL_REACH = 1.5
LEAST_SPREAD = 0.05

Shape = dict[str, float]


class ScoreModel:
    def __init__(self) -> None:
        self._shapes: deque[Shape] = deque(maxlen=REMEMBERED)
        self._log_errors: deque[float] = deque(maxlen=REMEMBERED)

    def learn(self, shape: Shape, steps: int, quality: float) -> None:
        self._shapes.append(shape | {STEPS: math.log(steps)})
        self._log_errors.append(math.log(max(0.0, 1 - quality) + LEAST_ERROR))

    def predict(self, shapes: Sequence[Shape], optimism: float = 0.0) -> np.ndarray:
        """The qualities after the longest training so far, raised by `optimism` standard deviations."""
        longest = max((shape[STEPS] for shape in self._shapes), default=0.0)
        everything = [*self._shapes, *(shape | {STEPS: longest} for shape in shapes)]
        names = sorted(set().union(*everything))
        table = np.array([[shape.get(name, np.nan) for name in names] for shape in everything])
        is_count = np.array([name.endswith(" genes") for name in names])
        table[np.isnan(table) & is_count] = 0
        table = np.nan_to_num(table - np.nanmean(table, axis=0))
        expected = table @ [EXPECTED_SLOPES.get(name, 0.0) for name in names]
        count = len(self._shapes)
        if not count:
            return 1 - 0.5 * np.exp(expected)

        unexpected = np.array(self._log_errors) - expected[:count]
        unexpected = np.minimum(unexpected, np.quantile(unexpected, WORST_KEPT_SHARE))
        level, spread = unexpected.mean(), max(unexpected.std(), LEAST_SPREAD)
        with_known = SLOPE_SPREAD**2 * table @ table[:count].T + 1
        with_known += LOCAL_SPREAD**2 * np.exp(-cdist(table, table[:count], "sqeuclidean") / (2 * LOCAL_REACH**2))
        targets = (unexpected - level) / spread
        factor = _likeliest_factor(with_known[:count], targets)
        across = with_known[count:]
        means = across @ cho_solve(factor, targets)
        priors = SLOPE_SPREAD**2 * np.sum(table[count:] ** 2, axis=1) + 1 + LOCAL_SPREAD**2
        deviations = np.sqrt(np.maximum(priors - np.sum(across.T * cho_solve(factor, across.T), axis=0), 0))
        return 1 + LEAST_ERROR - np.exp(expected[count:] + level + spread * (means - optimism * deviations))


def _likeliest_factor(covariance: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, bool]:
    """Cholesky's, with the noise that explains the targets best."""
    factors = [cho_factor(covariance + noise**2 * np.eye(len(targets))) for noise in NOISE_SPREADS]
    return min(factors, key=lambda factor: targets @ cho_solve(factor, targets) / 2 + np.log(np.diag(factor[0])).sum())
