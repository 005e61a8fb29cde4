"""Turns what the user named as DATA into a catalogue."""

import time
from collections.abc import Mapping
from pathlib import Path

from host.data.arrays import Arrays, catalogue_arrays, read_npz
from host.data.catalogue import Catalogue
from host.data.download import PUBLIC_DATA, downloaded_folder
from host.data.folders import catalogue_folder
from host.data.options import DataOptions
from host.data.sources import BUILT_IN, data_folder

Data = str | Path | Arrays | None  # None is the built-in synthetic words


def data_name(data: Data) -> str:
    return "arrays" if isinstance(data, Mapping) else Path(data or BUILT_IN).resolve().name.partition(".")[0]


def catalogue(data: Data, options: DataOptions, scratch: Path) -> tuple[Catalogue, float]:
    """With the seconds that a download took."""
    if isinstance(data, Mapping):
        return catalogue_arrays(data, options), 0.0
    path, started_s = Path(data or BUILT_IN), time.monotonic()
    if str(path) in PUBLIC_DATA and not path.exists():
        path = downloaded_folder(str(path))
    fetching_s = time.monotonic() - started_s
    if path.suffix.lower() == ".npz" and path.is_file():
        return catalogue_arrays(read_npz(path), options), fetching_s
    return catalogue_folder(data_folder(path, scratch), options), fetching_s
