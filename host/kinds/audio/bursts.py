"""Finds the sounds in a recording that is mostly quiet."""

import numpy as np

FRAME_S = 0.02
MIN_CONTRAST = 10  # in power, between the loudest frame and the usual one
MIN_SHARE_OF_ALL = 0.2  # of the energy; with less, the steady sound is what was recorded
MIN_SHARE_OF_LOUDEST = 0.15  # of its energy; below it lie clicks and breaths


def burst_starts(samples: np.ndarray, size: int, rate_hz: int) -> list[int]:
    """Of clips of `size` samples, each around one sound. There are none if the sound is steady."""
    frame_samples = round(FRAME_S * rate_hz)
    frames, width = len(samples) // frame_samples, max(1, size // frame_samples)
    if frames < width:
        return []
    powers = samples[: frames * frame_samples].reshape(frames, -1).var(axis=1, dtype=np.float32).astype(float)
    usual = np.median(powers)
    if powers.max() <= MIN_CONTRAST * usual:
        return []
    excess = np.maximum(powers - 2 * usual, 0)
    if excess.sum() < MIN_SHARE_OF_ALL * powers.sum():
        return []
    energies = np.convolve(excess, np.ones(width), "valid")
    least = MIN_SHARE_OF_LOUDEST * energies.max()
    starts = []
    for first in np.argsort(-energies, kind="stable").tolist():
        if energies[first] < least:
            break
        inside = excess[first : first + width]
        if inside.sum() < least:  # an earlier clip has taken this sound
            continue
        centre = round((first + 0.5 + np.average(np.arange(width), weights=inside)) * frame_samples)
        start = min(max(0, centre - size // 2), len(samples) - size)
        starts.append(start)
        inside[:] = 0
        excess[start // frame_samples :][:width] = 0
    return sorted(starts)
