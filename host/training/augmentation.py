"""Variations of the training examples: cheap ones on the features, and dearer ones on the sound itself."""

import numpy as np
import soxr

from codegen.audio_front_end import LEVEL_STEP_DB, MFCC_STEP_DB
from host.data.audio import to_int16
from host.space.front_ends import FrontEnd

MAX_SHIFT = 0.1  # of an example's length
MAX_STRETCH = 0.12
SOUND_GAIN_DB, SENSOR_GAIN_DB = (-18.0, 12.0), (-2.0, 2.0)
MAX_TILT_DB = 4.0  # of a microphone's response
MAX_MASK = 0.12  # of the frames, or of the features
MAX_PIXEL_SHIFT = 0.05
MAX_PITCH_CHANGE = 0.1
NOISY_SHARE = 0.7
SIGNAL_TO_NOISE_DB = (5.0, 35.0)


def vary_features(codes: np.ndarray, front_end: FrontEnd, blank: int, random: np.random.Generator) -> np.ndarray:
    """`blank` is the code for zero."""
    if front_end.form.kind == "table":
        return codes
    if front_end.features == "pixels":
        return _vary_pixels(codes, blank, random)
    count, frames, features, channels = codes.shape
    middle, (stretches, shifts) = (frames - 1) / 2, random.uniform(-1, 1, (2, count, 1))
    times = (np.arange(frames) - middle) * (1 + MAX_STRETCH * stretches) + middle + MAX_SHIFT * frames * shifts
    varied = codes[np.arange(count)[:, None], np.rint(times).astype(int).clip(0, frames - 1)].astype(np.int16)
    gains_db = random.uniform(*SOUND_GAIN_DB if front_end.form.kind == "audio" else SENSOR_GAIN_DB, (count, 1, 1, 1))
    if front_end.features == "signal":
        gains_db = random.uniform(*SENSOR_GAIN_DB, (count, 1, 1, channels))
        varied = np.rint((varied - blank) * 10 ** (gains_db.astype(np.float32) / 20) + blank)
    elif front_end.features == "cepstrum":
        varied[:, :, :1] += np.rint(gains_db / MFCC_STEP_DB).astype(np.int16)
    else:
        if features > 1:
            ripples = np.cos(np.outer((1, 2, 3), np.linspace(0, np.pi, features))) / np.array([[1], [2], [3]])
            gains_db = gains_db + (random.uniform(-MAX_TILT_DB, MAX_TILT_DB, (count, 3)) @ ripples)[:, None, :, None]
        varied += np.rint(gains_db / LEVEL_STEP_DB).astype(np.int16)
    for view in (varied, varied.swapaxes(1, 2))[: 1 + (front_end.features == "levels")]:
        view[_stripes(count, view.shape[1], MAX_MASK, random)] = blank
    return varied.clip(-128, 127).astype(np.int8)


def _stripes(count: int, size: int, max_share: float, random: np.random.Generator) -> np.ndarray:
    """Half of the examples get none."""
    centres, widths = random.uniform(0, size, (count, 1)), random.uniform(-max_share, max_share, (count, 1)) * size
    return np.abs(np.arange(size) - centres) < widths / 2


def _vary_pixels(codes: np.ndarray, blank: int, random: np.random.Generator) -> np.ndarray:
    """Shifts and blanked patches. Mirroring would turn a b into a d."""
    count, height, width, _ = codes.shape
    margins = [round(MAX_PIXEL_SHIFT * size) for size in (height, width)]
    padded = np.pad(codes, ((0, 0), *((margin, margin) for margin in margins), (0, 0)), "edge")
    crops = np.lib.stride_tricks.sliding_window_view(padded, codes.shape[1:], (1, 2, 3))
    varied = crops[np.arange(count), *(random.integers(2 * margin + 1, size=count) for margin in margins), 0]
    varied[_stripes(count, height, 0.5, random)[:, :, None] & _stripes(count, width, 0.5, random)[:, None]] = blank
    return varied


def vary_sound(clips: np.ndarray, noise: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Plays each clip a little faster or slower, and adds background noise to most."""
    samples, varied = clips.shape[1], np.empty(clips.shape, np.int16)
    noise = np.resize(noise, 2 * samples) if len(noise) < 2 * samples else noise
    for index, clip in enumerate(clips):
        played = soxr.resample(clip.astype(np.float32), 1 + random.uniform(-1, 1) * MAX_PITCH_CHANGE, 1, "QQ")
        sound, count = np.zeros(samples, np.float32), min(samples, len(played))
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
