"""Looks at decoded examples for what no real data set has, whatever the cause."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from host.data.catalogue import Catalogue, array_digest
from host.data.dataset import Dataset
from host.kinds import KINDS
from host.records.errors import InputError

PROBED_EXAMPLES, PROBED_VALUES, PROBED_FILES = 1500, 8_000_000, 200  # the first two in each part
SKETCH_VALUES = 512
MIN_TELLING_COUNT = 12
NOTED_SHARE, FATAL_SHARE, ALIKE_SHARE = 0.02, 0.5, 0.9
GIVES_AWAY = 0.97  # as a balanced accuracy
MAX_COPY_DIFFERENCE = 0.1  # of an example's own spread
LOOK = "`evoboard inspect DATA --out page.html` draws them"


class _Sample:
    """Examples from all over one part."""

    def __init__(self, dataset: Dataset, part: str) -> None:
        form, targets = dataset.form, dataset.targets(part)
        everything = np.memmap(dataset.examples_file(part), form.dtype, "r").reshape(-1, *form.shape)
        count = min(len(targets), PROBED_EXAMPLES, max(MIN_TELLING_COUNT, PROBED_VALUES // everything[0].size))
        chosen = np.sort(np.random.default_rng(0).permutation(len(targets))[:count])
        self.examples = np.array(everything[chosen])
        self.classes = targets[chosen] if dataset.labels else np.zeros(count, int)


def check_examples(dataset: Dataset, found: Catalogue) -> list[str]:
    """Raises an InputError where a search would be pointless. Returns what could flatter its score."""
    samples = {part: _Sample(dataset, part) for part, count in dataset.counts.items() if count}
    if not samples:
        return []
    examples = np.concatenate([sample.examples for sample in samples.values()])
    classes = np.concatenate([sample.classes for sample in samples.values()])
    doubts = _flaws(dataset, examples, classes)
    is_table = found.reader.repeats_by_chance
    if len(set(classes)) > 1:
        if not is_table:
            _require_distinct(dataset.labels, examples, classes)
        doubts += _telling_columns(dataset, found, examples, classes) + _telling_traits(found)
    if "train" in samples and len(samples) > 1 and not is_table:
        doubts += _near_copies(examples, len(samples["train"].examples))
    return doubts


def _flaws(dataset: Dataset, examples: np.ndarray, classes: np.ndarray) -> list[str]:
    """One class may well be silent or at rest."""
    doubts = []
    for flaw, has_it in KINDS[dataset.form.kind].flaws(examples).items():
        present = np.unique(classes)
        spoilt = [index for index in present if has_it[classes == index].mean() > FATAL_SHARE]
        if len(spoilt) >= min(2, len(present)):
            names = f" of {', '.join(dataset.labels[index] for index in spoilt)}" if dataset.labels else ""
            raise InputError(f"most examples{names} are {flaw} once decoded, so a search is pointless; {LOOK}")
        if has_it.mean() >= NOTED_SHARE:
            doubts.append(f"{has_it.mean():.0%} of the examples are {flaw}")
    return doubts


def _require_distinct(labels: Sequence[str], examples: np.ndarray, classes: np.ndarray) -> None:
    classes_of = defaultdict(set)
    digests = [array_digest(example) for example in examples]
    for digest, index in zip(digests, classes.tolist(), strict=True):
        classes_of[digest].add(index)
    is_shared = np.array([len(classes_of[digest]) > 1 for digest in digests])
    if alike := [labels[index] for index in np.unique(classes) if is_shared[classes == index].mean() >= ALIKE_SHARE]:
        raise InputError(f"once decoded, the examples of {', '.join(alike)} equal those of other classes; {LOOK}")


def _predicts(values: Sequence[Hashable], classes: Sequence[Hashable]) -> bool:
    """Whether the other examples with the same value give each example's class."""
    with_value: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for value, index in zip(values, classes, strict=True):
        with_value[value][index] += 1
    hits = defaultdict(list)
    for value, index in zip(values, classes, strict=True):
        others = with_value[value] - Counter([index])
        hits[index].append(bool(others) and others.most_common(1)[0][0] == index)
    return len(hits) > 1 and float(np.mean([np.mean(each) for each in hits.values()])) >= GIVES_AWAY


def _separates(numbers: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each class has a range of the numbers to itself."""
    present = np.unique(classes)
    low, high = np.array([np.quantile(numbers[classes == index], (0.02, 0.98)) for index in present]).T
    order = np.argsort(low)
    return len(present) > 1 and bool(np.all(high[order][:-1] < low[order][1:]))


def _telling_columns(dataset: Dataset, found: Catalogue, examples: np.ndarray, classes: np.ndarray) -> list[str]:
    if found.reader.ranges() is None or len(examples) < MIN_TELLING_COUNT:
        return []
    levels = examples.mean(axis=1, dtype=float).T
    names = dataset.form.columns or [str(index + 1) for index in range(len(levels))]
    return [
        f"the level of the column {name!r} alone gives the class; make sure that it is no label, clock or setting"
        for name, level in zip(names, levels, strict=True)
        if _separates(level, classes)
    ]


def _telling_traits(found: Catalogue) -> list[str]:
    entries = sorted(found.entries, key=lambda entry: entry.digest)[:PROBED_FILES]
    if len(entries) < MIN_TELLING_COUNT or found.root is None:
        return []
    classes = [entry.stratum for entry in entries]
    traits = [found.reader.traits(entry.name) for entry in entries]
    telling = [name for name in traits[0] if _separates(np.array([each[name] for each in traits]), np.array(classes))]
    suffixes = [Path(entry.name).suffix.lower() for entry in entries]
    if all(Path(entry.name).is_file() for entry in entries) and _predicts(suffixes, classes):
        telling.append("format")
    return [f"a file's {name} alone gives its class, so a model may learn how it was recorded" for name in telling]


def _is_near_copy(example: np.ndarray, other: np.ndarray) -> bool:
    """Two sensors at rest give like values too, and differ by as much as each moves."""
    values = example.astype(np.float32)
    return bool(np.abs(values - other).mean() < MAX_COPY_DIFFERENCE * np.abs(values - values.mean(axis=0)).mean())


def _near_copies(examples: np.ndarray, trained: int) -> list[str]:
    """The first examples are those of the training part."""
    rows = examples.reshape(len(examples), -1)
    places = np.random.default_rng(0).permutation(rows.shape[1])[:SKETCH_VALUES]
    sketches = rows[:, places].astype(np.float32)
    sketches -= sketches.mean(axis=0)
    sketches /= np.maximum(sketches.std(axis=0), np.finfo(np.float32).tiny)
    sketches -= sketches.mean(axis=1, keepdims=True)
    sketches /= np.maximum(np.linalg.norm(sketches, axis=1, keepdims=True), np.finfo(np.float32).tiny)
    nearest = (sketches[trained:] @ sketches[:trained].T).argmax(axis=1)
    pairs = zip(examples[trained:], nearest, strict=True)
    share = np.mean([_is_near_copy(example, examples[index]) for example, index in pairs])
    if share < NOTED_SHARE:
        return []
    return [f"at least {share:.0%} of the validation and test examples are nearly copies of training examples"]
