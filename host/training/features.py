"""Training features, made by the same C that runs on the device, and shared between workers on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np
from filelock import FileLock

from codegen.audio_front_end import AudioFrontEnd
from codegen.graph import Graph
from codegen.native import NativeModel
from host.data.clips import resample_clips
from host.data.dataset import Dataset

BATCH_CLIPS = 512
MAX_CACHED_BYTES = 4 << 30


@lru_cache(maxsize=8)
def _native_front_end(front_end: AudioFrontEnd, samples: int) -> NativeModel:
    operator = front_end.operator(samples, front_end.natural_output(samples))
    return NativeModel(Graph([operator.input()], operator.outputs, [operator]))


def compute_features(front_end: AudioFrontEnd, clips: np.ndarray) -> np.ndarray:
    """Clips at the front end's own rate become int8 codes: clip, frame, feature."""
    return _native_front_end(front_end, clips.shape[1]).run([clips])[0][:, 0]


def resampled_clips(dataset: Dataset, part: str, rate_hz: int, samples: int) -> np.ndarray:
    clips = dataset.clips(part)
    if clips.shape[1] == samples:
        return clips
    return _cached(dataset.folder, (part, rate_hz, samples), clips, lambda c: resample_clips(c, rate_hz, samples))


def cached_features(dataset: Dataset, part: str, front_end: AudioFrontEnd, samples: int) -> np.ndarray:
    clips = resampled_clips(dataset, part, front_end.sample_rate, samples)
    return _cached(dataset.folder, (part, front_end), clips, lambda batch: compute_features(front_end, batch))


def _cached(folder: Path, key: object, rows: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.derived"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            example, unfinished = convert(rows[:1]), path.with_suffix(".unfinished")
            result = np.lib.format.open_memmap(unfinished, "w+", example.dtype, (len(rows), *example.shape[1:]))
            for start in range(0, len(rows), BATCH_CLIPS):
                result[start : start + BATCH_CLIPS] = convert(rows[start : start + BATCH_CLIPS])
            del result
            unfinished.replace(path)
        path.touch()
        rows = np.load(path, mmap_mode="r")
    _evict_oldest(folder)
    return rows


def _evict_oldest(folder: Path) -> None:
    entries = []
    for path in folder.glob("*.derived"):
        with suppress(FileNotFoundError):
            entries.append((path.stat(), path))
    entries.sort(key=lambda entry: -entry[0].st_mtime)
    for total_bytes, (_, path) in zip(accumulate(stat.st_size for stat, _ in entries), entries, strict=True):
        # A file that is being made or opened is locked, and stays.
        if total_bytes > MAX_CACHED_BYTES:
            with suppress(OSError), FileLock(path.with_suffix(".lock"), timeout=0):
                path.unlink()
