"""Decodes a split into arrays on disk, which every process can map."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from host.data.catalogue import PARTS, SILENCE, Catalogue
from host.data.clips import BASE_RATE_HZ, MAX_NOISE_SECONDS, read_recording, to_int16
from host.data.splitting import Split
from host.errors import InputError

MIN_CLIP_SECONDS, MAX_CLIP_SECONDS = 0.1, 10.0
PROBED_CLIPS = 100
NAMED_FAILURES = 10
NOISE_SHARES = {"train": (0.0, 0.8), "validation": (0.8, 0.9), "test": (0.9, 1.0)}

Result = TypeVar("Result")


@dataclass(frozen=True)
class Dataset:
    folder: Path
    labels: list[str]
    fingerprint: str
    clip_samples: int  # at the base rate
    source_rate_hz: int
    counts: dict[str, int]
    notes: list[str]

    @property
    def clip_seconds(self) -> float:
        return self.clip_samples / BASE_RATE_HZ

    def clips(self, part: str) -> np.ndarray:
        return np.load(self.folder / f"{part}_clips.npy", mmap_mode="r")

    def targets(self, part: str) -> np.ndarray:
        return np.load(self.folder / f"{part}_targets.npy")

    def training_noise(self) -> np.ndarray:
        return np.load(self.folder / "noise.npy")


def decode_dataset(
    found: Catalogue, split: Split, folder: Path, parts: Sequence[str] = PARTS, clip_samples: int | None = None
) -> Dataset:
    """Without `clip_samples`, clips get the length that nine in ten of them do not exceed."""
    paths = [entry.path for part in parts for entry in split.entries[part]]
    failures: list[str] = []
    probes = _read_all(paths[:PROBED_CLIPS], lambda _, path: read_recording(path, MIN_CLIP_SECONDS), [])
    usual_s = np.quantile([probe.duration_s for probe in probes] or [0], 0.9, method="higher")
    samples = clip_samples or round(np.clip(usual_s, MIN_CLIP_SECONDS, MAX_CLIP_SECONDS) * BASE_RATE_HZ)
    noises = _read_all(found.noise, lambda _, path: read_recording(path, MAX_NOISE_SECONDS).samples, failures)
    np.save(folder / "noise.npy", np.concatenate([np.zeros(0, np.int16), *_noise_share(noises, "train")]))

    counts, cut = {}, 0
    for part in parts:
        labels = [entry.label for entry in split.entries[part]] + [SILENCE] * split.silences[part]
        np.save(folder / f"{part}_targets.npy", np.array([found.labels.index(label) for label in labels], np.int32))
        clips = np.lib.format.open_memmap(folder / f"{part}_clips.npy", "w+", np.int16, (len(labels), samples))
        cut += _decode_into(clips, [entry.path for entry in split.entries[part]], failures)
        if not failures:
            _fill_with_noise(clips[len(split.entries[part]) :], _noise_share(noises, part), PARTS.index(part))
        counts[part] = len(labels)
    if failures:
        more = f"\n  and {len(failures) - NAMED_FAILURES} more" if len(failures) > NAMED_FAILURES else ""
        named = "\n  ".join(sorted(failures)[:NAMED_FAILURES])
        raise InputError(f"these files cannot be read as audio; mend or remove them:\n  {named}{more}")
    notes = [*split.notes]
    if cut:
        notes.append(f"{cut} clips are longer than {samples / BASE_RATE_HZ:g} s, and lose their end")
    if found.ignored:
        notes.append(f"{len(found.ignored)} files are not recordings, such as {found.ignored[0]}")
    rate_hz = max((probe.rate_hz for probe in probes), default=BASE_RATE_HZ)
    return Dataset(folder, found.labels, found.fingerprint, samples, rate_hz, counts, notes)


def _read_all(paths: Sequence[Path], read: Callable[[int, Path], Result], failures: list[str]) -> list[Result]:
    def attempt(index: int, path: Path) -> list[Result]:
        try:
            return [read(index, path)]
        except InputError as error:
            failures.append(str(error))
            return []

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return [result for results in pool.map(attempt, range(len(paths)), paths) for result in results]
    finally:
        pool.shutdown(cancel_futures=True)


def _decode_into(clips: np.ndarray, paths: Sequence[Path], failures: list[str]) -> int:
    """Returns how many recordings were too long."""
    clip_s = clips.shape[1] / BASE_RATE_HZ

    def decode(index: int, path: Path) -> bool:
        recording = read_recording(path, clip_s)
        samples = recording.samples[: clips.shape[1]]
        clips[index, : len(samples)] = samples
        return recording.duration_s > clip_s + 1 / BASE_RATE_HZ

    return sum(_read_all(paths, decode, failures))


def _noise_share(noises: list[np.ndarray], part: str) -> list[np.ndarray]:
    start, end = NOISE_SHARES[part]
    return [noise[int(start * len(noise)) : int(end * len(noise))] for noise in noises]


def _fill_with_noise(clips: np.ndarray, noises: list[np.ndarray], seed: int) -> None:
    random = np.random.default_rng(seed)
    for index in range(len(clips)):
        noise = noises[index % len(noises)]
        start = random.integers(max(1, len(noise) - clips.shape[1]))
        clips[index] = to_int16(np.resize(noise[start:], clips.shape[1]) * 10 ** random.uniform(-2.5, 0))
