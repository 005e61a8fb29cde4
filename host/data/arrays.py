"""Examples that come as arrays, from Python or an .npz file."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from host.data.audio import BASE_RATE_HZ, FULL_SCALE, resample_clips, to_int16
from host.data.catalogue import PART_NAMES, Catalogue, Entry, array_digest, match_classes
from host.data.dataset import Form, Kind
from host.data.images import MAX_SIDE, resize_images, scaled_size
from host.data.options import DataOptions
from host.data.series import cut_windows
from host.records.errors import InputError

Arrays = Mapping[str, Any]
MAX_BYTES, MAX_EXAMPLES = 4 << 30, 2_000_000
MAX_TABLE_COLUMNS = 64  # wider rows of like columns are signals
ROLES = {
    **dict.fromkeys(("x", "data", "inputs", "features", "images"), "x"),
    **dict.fromkeys(("y", "labels", "targets"), "y"),
    **dict.fromkeys(("groups", "group", "subjects", "subject", "speakers"), "groups"),
}
NAME_KEYS = ("class_names", "classes", "label_names", "labels")
RANKS = {"audio": (2,), "table": range(2, 9), "series": (2, 3), "image": (3, 4)}


def read_npz(path: Path) -> Arrays:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES >> 30} GB")
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path} is not an .npz file of plain numbers and text: {error}") from error


def catalogue_arrays(given: Arrays, options: DataOptions) -> Catalogue:
    arrays = {key.casefold(): np.asarray(values) for key, values in given.items()}
    names_key = next((k for k in NAME_KEYS if k in arrays and (k != "labels" or {"y", "y_train"} & set(arrays))), None)
    class_names = arrays.pop(names_key).astype(str).ravel().tolist() if names_key else None
    parts = _by_part(arrays)
    words = {part: _words(roles["y"], class_names) for part, roles in parts.items()}
    present = set().union(*words.values())
    all_words = [n for n in class_names or sorted(present, key=lambda w: (w.isdigit() and len(w), w)) if n in present]
    labels = list(options.classes or all_words)
    label_of = match_classes(labels, all_words, has_noise=False, allow_absent=bool(options.model_form))
    reader = ArrayReader({part: roles["x"] for part, roles in parts.items()}, arrays.get("sample_rate"), options)
    entries = [
        Entry(
            f"{part}[{index}]",
            label_of[word],
            None if part == "train" else part,
            str(roles["groups"][index]) if "groups" in roles else None,
            array_digest(roles["x"][index]),
        )
        for part, roles in parts.items()
        for index, word in enumerate(words[part])
        if word in label_of
    ]
    unused = [word for word in all_words if word not in label_of]
    return Catalogue(labels, entries, reader, set(parts) - {"train"}, unused_words=unused)


def _by_part(arrays: dict[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
    parts: dict[str, dict[str, np.ndarray]] = {}
    for key, values in arrays.items():
        terms = re.split(r"[_ -]", key)
        rest = "_".join(term for term in terms if term not in PART_NAMES)
        if role := ROLES.get(rest):
            parts.setdefault(next((PART_NAMES[t] for t in terms if t in PART_NAMES), "train"), {})[role] = values
    if not parts or any({"x", "y"} - set(roles) for roles in parts.values()):
        raise InputError(f"the arrays must be x and y, or x_train, y_train, x_test...; there are {', '.join(arrays)}")
    for part, roles in parts.items():
        lengths = {role: len(np.atleast_1d(values)) for role, values in roles.items()}
        if len(set(lengths.values())) > 1 or not 0 < lengths["x"] <= MAX_EXAMPLES:
            raise InputError(f"the {part} arrays need one length, from 1 to {MAX_EXAMPLES:,}, and have {lengths}")
        if roles["x"].dtype.kind not in "biuf" or not np.isfinite([roles["x"].min(), roles["x"].max()]).all():
            raise InputError(f"x of the {part} part holds something other than finite numbers")
    return parts


def _words(y: np.ndarray, class_names: list[str] | None) -> list[str]:
    y = y.reshape(len(y), -1)
    if y.shape[1] > 1:
        if y.dtype.kind not in "biuf" or not (np.isin(y, (0, 1)).all() and np.all(y.sum(axis=1) == 1)):
            raise InputError("y needs one class for each example: numbers, names or one-hot rows")
        y = y.argmax(axis=1)
    y = y.ravel()
    if y.dtype.kind not in "biuf":
        return y.astype(str).tolist()
    if np.any(y != np.floor(y.astype(float))):
        raise InputError("y holds fractions; evoboard classifies, and needs one class for each example")
    if class_names and not 0 <= y.min() <= y.max() < len(class_names):
        raise InputError(f"y runs from {y.min()} to {y.max()}, but there are {len(class_names)} class names")
    return [class_names[index] if class_names else str(index) for index in y.astype(int).tolist()]


def _guess_kind(x: np.ndarray, sample_rate: np.ndarray | None) -> Kind:
    if sample_rate is not None:
        return "audio"
    if x.ndim == 2:
        spreads = x[:: 1 + len(x) // 2000].std(axis=0)
        return "table" if x.shape[1] <= MAX_TABLE_COLUMNS or spreads.max() > 10 * np.median(spreads) else "series"
    is_picture = x.ndim == 3 and (x.shape[1] == x.shape[2] or (x.dtype == np.uint8 and x.shape[2] > 16))
    return "image" if x.ndim == 4 or is_picture else "series"


class ArrayReader:
    def __init__(self, parts: dict[str, np.ndarray], sample_rate: np.ndarray | None, options: DataOptions) -> None:
        x, model = next(iter(parts.values())), options.model_form
        kind = model.kind if model else options.kind or _guess_kind(x, sample_rate)
        if x.ndim not in RANKS[kind] or 0 in x.shape or len({part.shape[1:] for part in parts.values()}) > 1:
            raise InputError(f"x with the shape {' and '.join(str(p.shape) for p in parts.values())} is no {kind} data")
        self._parts, self.source_rate_hz = parts, 0
        self.notes: list[str] = []
        low, high = min(float(p.min()) for p in parts.values()), max(float(p.max()) for p in parts.values())
        if kind == "audio":
            if sample_rate is None or sample_rate.size != 1 or not 1000 <= sample_rate.astype(float).item() <= 1e6:
                raise InputError("audio arrays need a sample_rate from 1,000 to 1,000,000 Hz")
            self.source_rate_hz = round(sample_rate.astype(float).item())
            self._gain = FULL_SCALE if x.dtype.kind == "f" and max(high, -low) <= 4 else 1
            if max(high, -low) > FULL_SCALE:
                raise InputError("audio arrays must hold 16-bit samples, or floating-point ones from -1 to 1")
            self.form = Form(kind, (round(x.shape[1] * BASE_RATE_HZ / self.source_rate_hz),), BASE_RATE_HZ)
        elif kind == "image":
            colours = x.shape[3] if x.ndim == 4 else 1
            if colours not in (1, 3):
                raise InputError(f"images need the axes example, height, width and 1 or 3 colours; x is {x.shape}")
            is_bytes = x.dtype.kind != "f" and 0 <= low <= high <= 255 and high > 1
            scale = 1.0 if is_bytes else (max(high, 0) - min(low, 0)) / 255 or 1.0
            units = (model.pixel_scale, model.pixel_zero_point) if model else (scale, round(-min(low, 0) / scale))
            self.form = Form(kind, (*scaled_size(x.shape[1], x.shape[2], MAX_SIDE), colours), None, None, *units)
        else:
            rows = 1 if kind == "table" else model.shape[0] if model else options.window or x.shape[1]
            self.form = Form(kind, (rows, x[0].size // (1 if kind == "table" else x.shape[1])))

    def examples(self, name: str, part: str) -> np.ndarray:
        source, _, index = name.rstrip("]").partition("[")
        values, form = self._parts[source][int(index)], self.form
        if form.kind == "audio":
            clip = to_int16(values.astype(np.float32) * self._gain)
            return resample_clips(clip[None], self.source_rate_hz, BASE_RATE_HZ, form.shape[0])
        if form.kind == "image":
            codes = np.rint(values / np.float32(form.pixel_scale) + form.pixel_zero_point).clip(0, 255)
            return resize_images(np.atleast_3d(codes.astype(np.uint8))[None], form.shape)
        rows = values.reshape(-1, form.shape[1]).astype(np.float32)
        return rows[None] if len(rows) == form.shape[0] else cut_windows(rows, form.shape[0], part)
