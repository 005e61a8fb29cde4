"""Training features, made by the same C that runs on the device, and shared between workers on disk."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
from filelock import FileLock

from codegen.native import NativeModel
from codegen.tflite_writer import serialise_graph
from host.data.dataset import Dataset
from host.kinds import KINDS
from host.space.front_end import FrontEnd

MAX_CACHED_BYTES = 4 << 30


class FeatureMaker:
    def __init__(self, front_end: FrontEnd, dataset: Dataset, *, cache: bool = True) -> None:
        self.front_end = front_end
        self.dataset = dataset
        self._caches = cache

    @cached_property
    def _model(self) -> NativeModel:
        return NativeModel(self.front_end.graph)

    def compute(self, inputs: np.ndarray) -> np.ndarray:
        return self._model.run([inputs])[0][:, 0]

    def inputs(self, part: str) -> Iterator[np.ndarray]:
        """Batches in the form that the front end takes."""
        held, wanted = self.dataset.form, self.front_end.form
        fitted = (KINDS[held.kind].fit(batch, held, wanted) for batch in self.dataset.batches(part))
        if held == wanted or not self._caches:
            yield from fitted
            return
        path = _path(self.dataset.folder, repr((self.dataset.prefix, part, wanted)).encode())
        with FileLock(path.with_suffix(".lock")):
            _write_once(path, fitted)
            file = path.open("rb")
        _evict_oldest(path.parent)
        yield from wanted.read_batches(file)

    def codes(self, part: str) -> np.ndarray:
        """Example, time, frequency, channel."""
        batches = map(self.compute, self.inputs(part))
        if not self._caches:
            return np.concatenate(list(batches))
        key = repr((self.dataset.prefix, part, self.front_end.form)).encode() + serialise_graph(self.front_end.graph)
        return cached_codes(self.dataset.folder, key, batches).reshape(-1, *self.front_end.shape)


def cached_codes(folder: Path, key: bytes, batches: Iterable[np.ndarray]) -> np.ndarray:
    """The `batches` in one row. They are not asked for if a worker has made them before."""
    path = _path(folder, key)
    with FileLock(path.with_suffix(".lock")):
        _write_once(path, batches)
        codes = np.asarray(np.memmap(path, np.int8, "r"))
    _evict_oldest(folder)
    return codes


def _path(folder: Path, key: bytes) -> Path:
    return folder / f"{hashlib.sha256(key).hexdigest()[:16]}.derived"


def _write_once(path: Path, batches: Iterable[np.ndarray]) -> None:
    if not path.exists():
        with path.with_suffix(".unfinished").open("wb") as file:
            file.writelines(batch.tobytes() for batch in batches)
        path.with_suffix(".unfinished").replace(path)
    path.touch()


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
