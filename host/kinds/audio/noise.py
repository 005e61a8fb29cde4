"""Background noise, and clips that are varied with it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr

from host.data.dataset import PARTS, Form
from host.kinds.audio.reading import read_recording, to_int16

MAX_NOISE_SECONDS = 600.0
NOISE_SHARES = {"train": (0.0, 0.8), "validation": (0.8, 0.9), "test": (0.9, 1.0)}
MAX_PITCH_CHANGE = 0.1
NOISY_SHARE = 0.7
SIGNAL_TO_NOISE_DB = (5.0, 35.0)


def read_noises(paths: Sequence[Path], part: str, rate_hz: int) -> list[np.ndarray]:
    """Each part has its own stretch of every recording."""
    start, end = NOISE_SHARES[part]
    noises = [read_recording(path, rate_hz, MAX_NOISE_SECONDS).samples for path in paths]
    return [noise[int(start * len(noise)) : int(end * len(noise))] for noise in noises]


def silence_clips(paths: Sequence[Path], part: str, count: int, form: Form) -> Iterator[np.ndarray]:
    assert form.sample_rate
    noises, samples = read_noises(paths, part, form.sample_rate), form.shape[0]
    for index in range(count):
        random = np.random.default_rng([PARTS.index(part), index])
        noise = noises[index % len(noises)]
        start = random.integers(max(1, len(noise) - samples))
        yield to_int16(np.resize(noise[start : start + samples], samples) * 10 ** random.uniform(-2.5, 0))


def vary_sound(clips: np.ndarray, noise: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Plays each clip a little faster or slower, and adds background noise to most."""
    samples = clips.shape[1]
    varied = np.empty(clips.shape, np.int16)
    if len(noise) < 2 * samples:
        noise = np.resize(noise, 2 * samples)
    for index, clip in enumerate(clips):
        played = soxr.resample(clip.astype(np.float32), 1 + random.uniform(-1, 1) * MAX_PITCH_CHANGE, 1, "QQ")
        sound = np.zeros(samples, np.float32)
        count = min(samples, len(played))
        sound[(samples - count) // 2 :][:count] = played[(len(played) - count) // 2 :][:count]
        if random.random() < NOISY_SHARE:
            stretch = noise[random.integers(len(noise) - samples) :][:samples].astype(np.float32)
            ratio = np.sqrt(sound.dot(sound) / max(stretch.dot(stretch), 1))
            sound += stretch * float(ratio * 10 ** (-random.uniform(*SIGNAL_TO_NOISE_DB) / 20))
        varied[index] = to_int16(sound)
    return varied


def synthetic_noise(samples: int, random: np.random.Generator) -> np.ndarray:
    """White, pink and brown, for data that brings no background recordings."""
    slopes = np.arange(50, samples // 2 + 51) ** np.array([[0], [0.5], [1]])
    noises = np.fft.irfft(np.fft.rfft(random.normal(size=(3, samples))) / slopes)
    return to_int16(3000 * noises / noises.std(axis=1, keepdims=True)).ravel()
