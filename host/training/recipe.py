"""Trains one candidate, and scores its int8 file on the validation part."""

import math
import time
from collections.abc import Iterator

import numpy as np

from codegen.native import NativeModel
from codegen.tflite_writer import serialise_graph
from host.data.clips import BASE_RATE_HZ, resample_clips
from host.data.dataset import Dataset
from host.space.blocks import build_network
from host.space.network import Network
from host.training import augmentation
from host.training.features import BATCH_CLIPS, cached_features, compute_features, resampled_clips
from host.training.inheritance import inherit, pack_weights
from host.training.job import Failed, Trained, TrainingJob
from host.training.keras_network import KerasNetwork
from host.training.quantisation import Parameters, quantised_graph

BATCH = 64
BATCHES_AT_ONCE = 16  # augmented together
EPOCHS, MIN_STEPS, MAX_STEPS = 8, 250, 2000
FINALIST_EPOCHS = 300
PEAK_RATE = 0.01
WARM_UP = 0.05
CALIBRATION_CLIPS = 256
MAX_SOUND_COPIES, MAX_SOUND_COPY_BYTES, SOUND_COPY_TIME_SHARE = 12, 1 << 30, 0.2


def train(job: TrainingJob, dataset: Dataset) -> Trained | Failed:
    network = build_network(job.genome, dataset.clip_seconds, len(dataset.labels))
    random = np.random.default_rng([job.seed, job.candidate_id])
    codes, validation_codes = (
        cached_features(dataset, part, network.front_end, network.input_samples) for part in ("train", "validation")
    )
    calibration = np.asarray(codes[:: -(-len(codes) // CALIBRATION_CLIPS)])
    # The features' scale and zero point standardise them, at no cost on the device.
    scale, zero_point = 1 / max(1.0, float(calibration.std())), round(calibration.mean())
    model = KerasNetwork(network, scale, zero_point, int(random.integers(2**31)))
    if job.parent:
        model.weights = inherit(network, job.genome, model.weights, job.parent)

    steps = int(np.clip(EPOCHS * len(codes) // BATCH, MIN_STEPS, MAX_STEPS))
    if job.is_finalist:
        steps = max(steps, FINALIST_EPOCHS * len(codes) // BATCH)
        codes = _with_sound_copies(codes, network, dataset, job.deadline_s, random)
    step, batches = (model.training_step(), _batches(codes, dataset.targets("train"), network, zero_point, random))
    for rate in _learning_rates(steps, job.deadline_s):
        if not math.isfinite(step(*next(batches), rate)):
            return Failed(job.candidate_id, "training diverged: the loss is not a number")

    ranges = model.activation_ranges(augmentation.vary_features(calibration, network.front_end, zero_point, random))
    parameters = Parameters(model.folded_weights(), ranges, scale, zero_point)
    scores = NativeModel(quantised_graph(network, parameters, dataset, front_end=False)).run([validation_codes])[0]
    accuracy = float(np.mean(scores[:, 0].argmax(axis=1) == dataset.targets("validation")))
    content = serialise_graph(quantised_graph(network, parameters, dataset))
    return Trained(job.candidate_id, accuracy, content, pack_weights(network, model.weights))


def _learning_rates(steps: int, deadline_s: float | None) -> Iterator[float]:
    """A short rise and a linear fall, by steps or by the clock, whichever is further along."""
    start_s = time.time()
    for step in range(steps):
        progress = (step + 0.5) / steps
        if deadline_s is not None and step:
            progress = max(progress, (time.time() - start_s) / max(deadline_s - start_s, 1.0))
        if progress >= 1:
            return
        yield PEAK_RATE * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def _batches(
    codes: np.ndarray, targets: np.ndarray, network: Network, blank: int, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`codes` may hold several copies of the clips. Rare classes are drawn more often, by a square root."""
    shares = np.cumsum(np.bincount(targets)[targets] ** -0.5)
    count = BATCH * BATCHES_AT_ONCE
    while True:
        clips = np.searchsorted(shares, random.uniform(0, shares[-1], count))
        rows = clips + len(targets) * random.integers(len(codes) // len(targets), size=count)
        varied = augmentation.vary_features(np.asarray(codes[rows]), network.front_end, blank, random)
        yield from zip(np.split(varied, BATCHES_AT_ONCE), np.split(targets[clips], BATCHES_AT_ONCE), strict=True)


def _with_sound_copies(
    codes: np.ndarray, network: Network, dataset: Dataset, deadline_s: float | None, random: np.random.Generator
) -> np.ndarray:
    rate_hz, start_s = network.front_end.sample_rate, time.time()
    clips, noise = resampled_clips(dataset, "train", rate_hz, network.input_samples), dataset.training_noise()
    if len(noise):
        noise = resample_clips(noise[None], rate_hz, len(noise) * rate_hz // BASE_RATE_HZ)[0]
    else:
        noise = augmentation.synthetic_noise(4 * network.input_samples, random)
    pieces = [codes]
    for _ in range(min(MAX_SOUND_COPIES, MAX_SOUND_COPY_BYTES // codes.nbytes)):
        if deadline_s is not None and time.time() - start_s >= SOUND_COPY_TIME_SHARE * (deadline_s - start_s):
            break
        for first in range(0, len(clips), BATCH_CLIPS):
            varied = augmentation.vary_sound(clips[first : first + BATCH_CLIPS], noise, random)
            pieces.append(compute_features(network.front_end, varied))
    return np.concatenate(pieces)
