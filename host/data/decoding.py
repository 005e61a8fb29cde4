"""Decodes a split catalogue into a Dataset."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from host.data.arrays import ArrayReader
from host.data.audio import noise_share, read_recording, resample_clips, silence_clip
from host.data.catalogue import SILENCE, Catalogue, Entry, array_digest
from host.data.dataset import PARTS, Dataset, Form
from host.data.images import resize_images
from host.data.splitting import Split
from host.records.errors import InputError, unreadable_files

ENTRIES_AT_ONCE = 16
MAX_EXAMPLE_VALUES = 200_000
MAX_NOISE_SECONDS = 600.0
SCALING_ROWS = 200_000


def decode_dataset(found: Catalogue, split: Split, folder: Path, parts: Sequence[str] = PARTS) -> Dataset:
    form = found.reader.form
    if math.prod(form.shape) > MAX_EXAMPLE_VALUES:
        raise InputError(f"an example of the shape {form.shape} is over the limit of {MAX_EXAMPLE_VALUES:,} values")
    dataset = Dataset(folder, form, found.labels, found.fingerprint, source_rate_hz=found.reader.source_rate_hz)
    noises = [read_recording(path, MAX_NOISE_SECONDS).samples for path in found.noise]
    np.save(folder / "noise.npy", np.concatenate([np.zeros(0, np.int16), *noise_share(noises, "train")]))
    failures: list[str] = []
    part_of: dict[bytes, str] = {}
    indices, repeats = {label: index for index, label in enumerate(found.labels)}, 0
    for part in reversed(parts):  # an example that is in two parts stays out of the one that trains
        targets = []
        with dataset.examples_file(part).open("wb") as file:
            for label, example in _examples(found, split.entries[part], part, failures):
                if np.any(example != example[0]) and part_of.setdefault(array_digest(example), part) != part:
                    repeats += 1
                else:
                    file.write(example.tobytes())
                    targets.append(indices[label])
            for index in range(split.silences[part]):
                file.write(silence_clip(noises, part, index, form.shape[0]).tobytes())
                targets.append(indices[SILENCE])
        np.save(folder / f"{part}_targets.npy", np.array(targets, np.int32))
        dataset.counts[part] = len(targets)
    if failures:
        raise unreadable_files(failures)
    notes = [*split.notes, *found.notes, *found.reader.notes]
    notes += [f"{repeats} examples repeat ones of another part, and are left out"] * bool(repeats)
    dataset = replace(dataset, notes=notes, counts={part: dataset.counts[part] for part in parts})
    return _with_scaling(dataset) if form.kind in ("series", "table") and dataset.counts.get("train") else dataset


def _examples(
    found: Catalogue, entries: list[Entry], part: str, failures: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    def read(entry: Entry) -> Sequence[np.ndarray] | np.ndarray:
        try:
            return found.reader.examples(entry.name, part)
        except InputError as error:
            failures.append(str(error))
            return []

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        each = map if isinstance(found.reader, ArrayReader) else pool.map  # a thread costs more than a row
        for start in range(0, len(entries), ENTRIES_AT_ONCE):
            chunk = entries[start : start + ENTRIES_AT_ONCE]
            for entry, examples in zip(chunk, each(read, chunk), strict=True):
                yield from ((entry.label, example) for example in examples)


def _with_scaling(dataset: Dataset) -> Dataset:
    """The median, because a sensor at rest is where fine steps matter."""
    rows, columns = dataset.form.shape
    stride = 1 + dataset.counts["train"] * rows // SCALING_ROWS
    sample = np.concatenate([batch.reshape(-1, columns)[::stride].astype(float) for batch in dataset.batches("train")])
    low, centres, high = np.quantile(sample, (0.001, 0.5, 0.999), axis=0)
    spreads = sample.clip(low, high).std(axis=0)  # one glitch must not flatten a column
    spreads = np.where(spreads > 0, spreads, sample.std(axis=0))
    return replace(dataset, centres=tuple(centres.tolist()), spreads=tuple(np.where(spreads > 0, spreads, 1).tolist()))


def fit_examples(examples: np.ndarray, held: Form, wanted: Form) -> np.ndarray:
    """What a model's user does before calling it: sampling at its rate, or shrinking to its size."""
    if held.sample_rate and wanted.sample_rate:
        return resample_clips(examples, held.sample_rate, wanted.sample_rate, wanted.shape[0])
    if held.kind == "image":
        return resize_images(examples, wanted.shape)
    if held.shape != wanted.shape:
        raise InputError(f"the model takes {wanted}, and the data has {held}")
    return examples
