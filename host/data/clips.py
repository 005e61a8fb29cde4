"""Decodes audio to 16-bit mono."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from host.errors import InputError

BASE_RATE_HZ = 16_000  # clips are kept at this rate, and each front end resamples from it
FULL_SCALE = 32768
MAX_NOISE_SECONDS = 600.0


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray
    duration_s: float  # of the whole file
    rate_hz: int  # of the file


def to_int16(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def read_recording(path: Path, max_seconds: float) -> Recording:
    try:
        with soundfile.SoundFile(path) as file:
            rate_hz, frames = file.samplerate, file.frames
            samples = file.read(round(max_seconds * rate_hz), dtype="float32", always_2d=True).mean(axis=1)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: {error.error_string.rstrip('.')}") from error
    if not len(samples) or not np.isfinite(samples).all():
        raise InputError(f"{path}: it holds no valid samples")
    if rate_hz != BASE_RATE_HZ:
        samples = soxr.resample(samples, rate_hz, BASE_RATE_HZ)
    return Recording(to_int16(samples * FULL_SCALE), frames / rate_hz, rate_hz)


def resample_clips(clips: np.ndarray, rate_hz: int, samples: int) -> np.ndarray:
    """Rows at the base rate become rows of exactly `samples` at `rate_hz`."""
    if rate_hz != BASE_RATE_HZ:
        clips = to_int16(np.stack([soxr.resample(clip.astype(np.float32), BASE_RATE_HZ, rate_hz) for clip in clips]))
    return np.pad(clips[:, :samples], ((0, 0), (0, max(0, samples - clips.shape[1]))))
