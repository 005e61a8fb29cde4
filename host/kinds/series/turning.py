"""Varies how a device with sensors of three axes is held or worn."""

import re
from collections.abc import Sequence

import numpy as np

MAX_TURN_DEGREES = 35.0
AXIS = re.compile(r"^x|(?<![a-z])x(?![a-z])|x$")


def axis_triples(columns: Sequence[str]) -> list[list[int]]:
    """The places of columns whose names differ only in an x, a y and a z."""
    names = [name.casefold() for name in columns]
    triples = []
    for name in names:
        for match in AXIS.finditer(name):
            siblings = [name[: match.start()] + axis + name[match.end() :] for axis in "xyz"]
            if set(siblings) <= set(names):
                triples.append([names.index(sibling) for sibling in siblings])
                break
    return triples


def turned(windows: np.ndarray, triples: list[list[int]], random: np.random.Generator) -> np.ndarray:
    """All the sensors of a window turn together, about a random axis. Its mean stays, as a tilt may be the class."""
    from scipy.spatial.transform import Rotation  # it takes long to load, and only training needs it

    axes = random.normal(size=(len(windows), 3))
    degrees = random.uniform(0, MAX_TURN_DEGREES, (len(windows), 1))
    turns = Rotation.from_rotvec(axes / np.linalg.norm(axes, axis=1, keepdims=True) * degrees, degrees=True)
    matrices = turns.as_matrix().astype(np.float32)
    varied = windows.copy()
    for triple in triples:
        mean = windows[:, :, triple].mean(axis=1, keepdims=True)
        varied[:, :, triple] = (windows[:, :, triple] - mean) @ matrices + mean
    return varied
