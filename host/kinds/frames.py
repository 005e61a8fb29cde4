"""Variations of features that run along time, for sound and for sensors."""

import numpy as np

from codegen.audio_front_end import LEVEL_STEP_DB, MFCC_STEP_DB
from host.space.front_end import FrontEnd

MAX_SHIFT = 0.1  # of an example's length
MAX_STRETCH = 0.12
SIGNAL_GAIN_DB = (-2.0, 2.0)
MAX_TILT_DB = 4.0  # of a microphone's response
MAX_MASK = 0.12  # of the frames, or of the features


def vary_frames(
    codes: np.ndarray, front_end: FrontEnd, blank: int, gain_db: tuple[float, float], random: np.random.Generator
) -> np.ndarray:
    """Shifts, stretches, changes of level and blanked stripes. `gain_db` is for features in decibels."""
    count, frames, features, channels = codes.shape
    middle = (frames - 1) / 2
    stretches, shifts = random.uniform(-1, 1, (2, count, 1))
    times = (np.arange(frames) - middle) * (1 + MAX_STRETCH * stretches) + middle + MAX_SHIFT * frames * shifts
    varied = codes[np.arange(count)[:, None], np.rint(times).astype(int).clip(0, frames - 1)].astype(np.int16)
    gains_db = random.uniform(*gain_db, (count, 1, 1, 1))
    if front_end.features == "signal":
        gains_db = random.uniform(*SIGNAL_GAIN_DB, (count, 1, 1, channels))
        varied = np.rint((varied - blank) * 10 ** (gains_db.astype(np.float32) / 20) + blank)
    elif front_end.features == "cepstrum":
        varied[:, :, :1] += np.rint(gains_db / MFCC_STEP_DB).astype(np.int16)
    else:
        if features > 1:
            gains_db = gains_db + tilts_db(count, features, random)[:, None, :, None]
        varied += np.rint(gains_db / LEVEL_STEP_DB).astype(np.int16)
    varied[stripes(count, frames, MAX_MASK, random)] = blank
    if front_end.features == "levels":
        varied.swapaxes(1, 2)[stripes(count, features, MAX_MASK, random)] = blank
    return varied.clip(-128, 127).astype(np.int8)


def tilts_db(count: int, bands: int, random: np.random.Generator) -> np.ndarray:
    """Smooth frequency responses."""
    orders = np.array([[1], [2], [3]])
    ripples = np.cos(orders * np.linspace(0, np.pi, bands)) / orders
    return random.uniform(-MAX_TILT_DB, MAX_TILT_DB, (count, len(orders))) @ ripples


def stripes(count: int, size: int, max_share: float, random: np.random.Generator) -> np.ndarray:
    """Half of the examples get none."""
    centres = random.uniform(0, size, (count, 1))
    widths = random.uniform(-max_share, max_share, (count, 1)) * size
    return np.abs(np.arange(size) - centres) < widths / 2
