"""95% intervals."""

import math
from collections.abc import Sequence

import numpy as np

Z_95 = 1.96


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Of a proportion."""
    weight = Z_95**2 / count
    centre = (share + weight / 2) / (1 + weight)
    margin = Z_95 * math.sqrt((share * (1 - share) + weight / 4) / count) / (1 + weight)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def effective_count(values: np.ndarray, recordings: Sequence[str], people: Sequence[str]) -> float:
    """How many independent examples would say as much about the mean of the values.

    It is at most the number of recordings, and less where people differ, or are few (Korn and Graubard's method).
    """
    from scipy.special import stdtrit

    most = len(set(recordings))
    indices: dict[str, int] = {}
    clusters = [indices.setdefault(name, len(indices)) for name in (people if len(set(people)) > 1 else recordings)]
    count = len(indices)
    if count in (1, len(values)):
        return count
    deviations = values - values.mean()
    variance_of_mean = np.sum(np.bincount(clusters, deviations) ** 2) * count / (count - 1) / len(values) ** 2
    effective = min(most, deviations.var() / variance_of_mean) if variance_of_mean else most
    return float(max(min(count, most), effective * (Z_95 / stdtrit(count - 1, 0.975)) ** 2))


def poisson_interval(count: int) -> tuple[float, float]:
    """Of the mean behind a count of rare events."""
    from scipy.special import gammaincinv  # it takes long to load, and few commands need it

    return float(gammaincinv(count, 0.025)) if count else 0.0, float(gammaincinv(count + 1, 0.975))


def interval_words(interval: tuple[float, float], style: str = ".3f") -> str:
    return f"95% interval {interval[0]:{style}} to {interval[1]:{style}}"
