"""Opens what the user named as DATA."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from host.data.arrays import Arrays, ArraySource, read_npz
from host.data.catalogue import Catalogue, Targets
from host.data.download import PUBLIC_DATA, downloaded_folder
from host.data.folders import FolderSource
from host.data.options import DataOptions
from host.data.reading import Readable
from host.data.sources import BUILT_IN, data_folder, is_archive

Data = str | Path | Arrays | None  # None is the built-in synthetic words


class Source(Protocol):
    words: list[str]  # the names of its folders, or the different values of its y
    holds_numbers: bool  # whether those are plain numbers, with no names given to them
    has_noise: bool

    def require_words(self) -> None:
        """Raises an InputError for data that is not sorted into any."""

    def catalogue(self, targets: Targets, options: DataOptions) -> Catalogue: ...


def data_name(data: Data) -> str:
    if isinstance(data, Mapping):
        return "arrays"
    return Path(data or BUILT_IN).resolve().name.partition(".")[0]


def fetched(data: Data) -> Path | Arrays:
    """A public data set is downloaded, once."""
    if isinstance(data, Mapping):
        return data
    path = Path(data or BUILT_IN)
    if str(path) in PUBLIC_DATA and not path.exists():
        return downloaded_folder(str(path))
    return path


def open_source(data: Data, kinds: Mapping[str, Readable], options: DataOptions, scratch: Path) -> Source:
    """An archive is unpacked into `scratch`."""
    local = fetched(data)
    if isinstance(local, Mapping):
        return ArraySource(local, kinds)
    if local.suffix.lower() == ".npz" and local.is_file():
        return ArraySource(read_npz(local), kinds)
    if local.is_file() and not is_archive(local):
        return FolderSource(local, kinds, options)
    return FolderSource(data_folder(local, scratch), kinds, options)
