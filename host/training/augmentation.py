"""Variations of the training clips: cheap ones on the features, and dearer ones on the sound itself."""

import numpy as np

from codegen.audio_front_end import LEVEL_STEP_DB, MFCC_STEP_DB, AudioFrontEnd
from host.data.clips import to_int16

MAX_SHIFT = 0.1  # of a clip
MAX_STRETCH = 0.12
MAX_GAIN_DB = 10.0
MAX_MASK = 0.12  # of the frames, or of the features
MAX_PITCH_CHANGE = 0.1
NOISY_SHARE = 0.7
SIGNAL_TO_NOISE_DB = (5.0, 35.0)


def vary_features(codes: np.ndarray, front_end: AudioFrontEnd, blank: int, random: np.random.Generator) -> np.ndarray:
    """Shifts, stretches, level changes, and stripes set to `blank`."""
    clips, frames, _ = codes.shape

    def spread(limit: float) -> np.ndarray:
        return random.uniform(-limit, limit, (clips, 1))

    middle = (frames - 1) / 2
    times = (np.arange(frames) - middle) * (1 + spread(MAX_STRETCH)) + middle + spread(MAX_SHIFT) * frames
    varied = codes[np.arange(clips)[:, None], np.rint(times).astype(int).clip(0, frames - 1)].astype(np.int16)
    is_mfcc = front_end.kind == "mfcc"
    levels = varied[..., :1] if is_mfcc else varied
    levels += np.rint(spread(MAX_GAIN_DB)[..., None] / (MFCC_STEP_DB if is_mfcc else LEVEL_STEP_DB)).astype(np.int16)
    for view in (varied, varied.swapaxes(1, 2))[: 1 if is_mfcc else 2]:
        size = view.shape[1]
        centres, widths = (random.uniform(0, size, (clips, 1)), spread(MAX_MASK * size))  # half are negative: no mask
        view[np.abs(np.arange(size) - centres) < widths / 2] = blank
    return varied.clip(-128, 127).astype(np.int8)


def vary_sound(clips: np.ndarray, noise: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Plays each clip a little faster or slower, and adds background noise to most."""
    count, samples = clips.shape
    times, varied = np.arange(samples, dtype=np.float32), np.empty(clips.shape, np.int16)
    noise = np.resize(noise, max(len(noise), 2 * samples)).astype(np.float32)
    for index in range(count):
        speed = 1 + random.uniform(-MAX_PITCH_CHANGE, MAX_PITCH_CHANGE)
        sound = np.interp((times - samples / 2) * speed + samples / 2, times, clips[index], left=0, right=0)
        if random.random() < NOISY_SHARE:
            stretch = noise[random.integers(len(noise) - samples) :][:samples]
            sound += stretch * (sound.std() / max(stretch.std(), 1) * 10 ** (-random.uniform(*SIGNAL_TO_NOISE_DB) / 20))
        varied[index] = to_int16(sound)
    return varied


def synthetic_noise(samples: int, random: np.random.Generator) -> np.ndarray:
    """White, pink and brown, for data that brings no background recordings."""
    spectra = np.fft.rfft(random.normal(size=(3, samples))) / np.arange(50, samples // 2 + 51) ** np.array(
        [[0], [0.5], [1]]
    )
    noises = np.fft.irfft(spectra)
    return to_int16(3000 * noises / noises.std(axis=1, keepdims=True)).ravel()
