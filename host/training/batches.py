"""The stream of examples that a network trains on."""

import time
from collections.abc import Iterator

import numpy as np

from host.data.audio import BASE_RATE_HZ, resample_clips
from host.records.job import Recipe
from host.space.front_ends import FrontEnd
from host.training import augmentation
from host.training.features import FeatureMaker

EXAMPLES_AT_ONCE = 512  # are augmented together
MAX_SOUND_COPIES, MAX_SOUND_COPY_BYTES, SOUND_COPY_TIME_SHARE = 24, 400 << 20, 0.15


def batches(
    codes: np.ndarray, targets: np.ndarray, front_end: FrontEnd, blank: int, recipe: Recipe, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Codes, and each example's share in each class. `codes` may hold several copies of the examples."""
    counts = np.bincount(targets)
    shares = (np.eye(len(counts)) * (1 - recipe.label_smoothing) + recipe.label_smoothing / len(counts)).astype(
        np.float32
    )
    turns = np.sqrt(counts.max() / counts)[targets] if recipe.balance_classes else np.ones(len(targets))
    count, order = recipe.batch * max(1, EXAMPLES_AT_ONCE // recipe.batch), np.zeros(0, int)
    while True:
        while len(order) < count:
            drawn = np.repeat(np.arange(len(targets)), (turns + random.random(len(turns))).astype(int))
            order = np.concatenate([order, random.permutation(drawn)])
        chosen, order = order[:count], order[count:]
        varied = codes[chosen + len(targets) * random.integers(len(codes) // len(targets), size=count)]
        if recipe.augment:
            varied = augmentation.vary_features(varied, front_end, blank, random)
        for start in range(0, count, recipe.batch):
            yield varied[start : start + recipe.batch], shares[targets[chosen[start : start + recipe.batch]]]


def with_sound_copies(
    codes: np.ndarray, maker: FeatureMaker, deadline_s: float | None, random: np.random.Generator
) -> np.ndarray:
    form, noise, start_s = maker.front_end.form, maker.dataset.training_noise(), time.time()
    assert form.sample_rate
    if len(noise):
        noise = resample_clips(
            noise[None], BASE_RATE_HZ, form.sample_rate, len(noise) * form.sample_rate // BASE_RATE_HZ
        )[0]
    else:
        noise = augmentation.synthetic_noise(4 * form.shape[0], random)
    copies = np.empty((1 + min(MAX_SOUND_COPIES, MAX_SOUND_COPY_BYTES // codes.nbytes), *codes.shape), np.int8)
    copies[0], made = codes, 1
    while made < len(copies):
        if deadline_s is not None and time.time() - start_s >= SOUND_COPY_TIME_SHARE * (deadline_s - start_s):
            break
        varied = (augmentation.vary_sound(clips, noise, random) for clips in maker.inputs("train"))
        np.concatenate([maker.compute(clips) for clips in varied], out=copies[made])
        made += 1
    return copies[:made].reshape(-1, *codes.shape[1:])
