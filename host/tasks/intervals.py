"""95% intervals."""

import math

Z_95 = 1.96


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Of a proportion."""
    weight = Z_95**2 / count
    centre = (share + weight / 2) / (1 + weight)
    margin = Z_95 * math.sqrt((share * (1 - share) + weight / 4) / count) / (1 + weight)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def poisson_interval(count: int) -> tuple[float, float]:
    """Of the mean behind a count of rare events."""
    from scipy.special import gammaincinv  # it takes long to load, and few commands need it

    return float(gammaincinv(count, 0.025)) if count else 0.0, float(gammaincinv(count + 1, 0.975))


def interval_words(interval: tuple[float, float], style: str = ".3f") -> str:
    return f"95% interval {interval[0]:{style}} to {interval[1]:{style}}"
