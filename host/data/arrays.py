"""Examples that come as arrays, from Python or an .npz file."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from host.data.catalogue import PART_NAMES, Catalogue, Entry, Targets, array_digest
from host.data.options import DataOptions
from host.data.reading import ArrayReader, Readable
from host.records.errors import InputError

Arrays = Mapping[str, Any]
MAX_BYTES, MAX_EXAMPLES = 4 << 30, 2_000_000
ROLES = {
    **dict.fromkeys(("x", "data", "inputs", "features", "images"), "x"),
    **dict.fromkeys(("y", "labels", "targets"), "y"),
    **dict.fromkeys(("groups", "group", "subjects", "subject", "speakers"), "groups"),
}
NAME_KEYS = ("class_names", "classes", "label_names", "labels")


def read_npz(path: Path) -> Arrays:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES >> 30} GB")
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path} is not an .npz file of plain numbers and text: {error}") from error


class ArraySource:
    has_noise = False

    def __init__(self, given: Arrays, kinds: Mapping[str, Readable]) -> None:
        self._kinds = kinds
        arrays = {key.casefold(): np.asarray(values) for key, values in given.items()}
        class_names = self.class_names = _take_class_names(arrays)
        self._sample_rate = arrays.get("sample_rate")
        self._parts = _by_part(arrays)
        self._words = {part: _words(roles["y"], class_names) for part, roles in self._parts.items()}
        present = set().union(*self._words.values())
        self.words = [word for word in class_names or sorted(present, key=word_order) if word in present]
        self.holds_numbers = not class_names and all(_is_numeric(roles["y"]) for roles in self._parts.values())

    def require_words(self) -> None:
        """Arrays always have a y."""

    def catalogue(self, targets: Targets, options: DataOptions) -> Catalogue:
        reader = self._reader(options)
        entries = [
            Entry(
                name=f"{part}[{index}]",
                target=targets.by_word[word],
                word=word,
                part=None if part == "train" else part,
                group=str(roles["groups"][index]) if "groups" in roles else None,
                digest=array_digest(roles["x"][index]),
            )
            for part, roles in self._parts.items()
            for index, word in enumerate(self._words[part])
            if word in targets.by_word
        ]
        return Catalogue(
            labels=targets.labels,
            entries=entries,
            reader=reader,
            given_parts=set(self._parts) - {"train"},
            unused_words=[word for word in self.words if word not in targets.by_word],
        )

    def _reader(self, options: DataOptions) -> ArrayReader:
        parts = {part: roles["x"] for part, roles in self._parts.items()}
        x = parts["train"] if "train" in parts else next(iter(parts.values()))
        if options.wanted_kind:
            kind = self._kinds[options.wanted_kind]
        else:
            kind = next(kind for kind in self._kinds.values() if kind.takes_array(x, self._sample_rate))
        if x.ndim not in kind.array_axes or len({values.shape[1:] for values in parts.values()}) > 1:
            shapes = " and ".join(str(values.shape) for values in parts.values())
            raise InputError(f"x with the shape {shapes} is no {kind.name} data")
        return kind.read_arrays(parts, self._sample_rate, options)


def _take_class_names(arrays: dict[str, np.ndarray]) -> list[str] | None:
    for key in NAME_KEYS:
        is_y = key == "labels" and not {"y", "y_train"} & set(arrays)
        if key in arrays and not is_y:
            return arrays.pop(key).astype(str).ravel().tolist()
    return None


def word_order(word: str) -> tuple[int, str]:
    """9 comes before 10."""
    return len(word) if word.isdigit() else 0, word


def _by_part(arrays: dict[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
    parts: dict[str, dict[str, np.ndarray]] = {}
    for key, values in arrays.items():
        terms = re.split(r"[_ -]", key)
        role = ROLES.get("_".join(term for term in terms if term not in PART_NAMES))
        part = next((PART_NAMES[term] for term in terms if term in PART_NAMES), "train")
        if role:
            parts.setdefault(part, {})[role] = values
    if not parts or any({"x", "y"} - set(roles) for roles in parts.values()):
        raise InputError(f"the arrays must be x and y, or x_train, y_train, x_test...; there are {', '.join(arrays)}")
    for part, roles in parts.items():
        lengths = {role: len(np.atleast_1d(values)) for role, values in roles.items()}
        if len(set(lengths.values())) > 1 or not 0 < lengths["x"] <= MAX_EXAMPLES:
            raise InputError(f"the {part} arrays need one length, from 1 to {MAX_EXAMPLES:,}, and have {lengths}")
        x = roles["x"]
        if x.dtype.kind not in "biuf" or not x.size or not np.isfinite([x.min(), x.max()]).all():
            raise InputError(f"x of the {part} part holds something other than finite numbers")
    return parts


def number_word(number: float) -> str:
    return str(int(number)) if number == int(number) else repr(number)


def _is_numeric(y: np.ndarray) -> bool:
    return y.dtype.kind in "iuf" and y.size == len(y)


def _words(y: np.ndarray, class_names: list[str] | None) -> list[str]:
    y = y.reshape(len(y), -1)
    if y.shape[1] != 1:
        if y.dtype.kind not in "biuf" or not (np.isin(y, (0, 1)).all() and np.all(y.sum(axis=1) == 1)):
            raise InputError("y needs one class or one number for each example: numbers, names or one-hot rows")
        y = y.argmax(axis=1)
    y = y.ravel()
    if y.dtype.kind not in "biuf":
        return y.astype(str).tolist()
    if not np.isfinite(y).all():
        raise InputError(f"y has no finite number for {np.sum(~np.isfinite(y))} examples; leave those out")
    numbers = y.tolist()
    if not class_names:
        return [number_word(number) for number in numbers]
    if any(number not in range(len(class_names)) for number in set(numbers)):
        raise InputError(f"y runs from {y.min()} to {y.max()}, but there are {len(class_names)} class names")
    return [class_names[int(number)] for number in numbers]
