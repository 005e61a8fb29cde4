"""Turns what the user named as DATA into a folder."""

import lzma
import os
import tarfile
import zipfile
import zlib
from pathlib import Path

from host.records.errors import InputError

BUILT_IN = Path(__file__).with_name("synthetic_words.tar.xz")
MAX_ARCHIVE_BYTES = 32 << 30
MAX_ARCHIVE_FILES = 1_000_000


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def visible_children(folder: Path, *, only_folders: bool = False) -> list[Path]:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not only_folders or entry.is_dir()]
    return sorted(folder / name for name in names if not is_hidden(name))


def visible_files(folder: Path) -> list[Path]:
    """At any depth. A linked folder is followed, unless it has been seen."""
    files, seen = [], set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        place = Path(parent)
        if place.resolve() in seen or place.resolve() in folder.resolve().parents:
            subfolders.clear()
            continue
        seen.add(place.resolve())
        subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
        files += [place / name for name in names if not is_hidden(name)]
    return sorted(files)


def is_archive(path: Path) -> bool:
    """A damaged one is still known by its name."""
    return bool({".tar", ".tgz", ".zip"} & set(path.suffixes)) or zipfile.is_zipfile(path) or tarfile.is_tarfile(path)


def data_folder(source: Path, scratch: Path) -> Path:
    """An archive is unpacked into `scratch`."""
    if source.is_dir():
        return source
    if not source.exists():
        raise InputError(f"there is no folder or file {source}")
    folder = scratch / "unpacked"
    try:
        _unpack(source, folder)
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise InputError(
            f"{source} is not a folder, an .npz file, or a readable tar or zip archive ({reason})"
        ) from error
    children = visible_children(folder)
    return children[0] if len(children) == 1 and children[0].is_dir() else folder


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    total_bytes = files = 0

    def admit(size_bytes: int) -> None:
        nonlocal total_bytes, files
        total_bytes, files = total_bytes + size_bytes, files + 1
        if total_bytes > MAX_ARCHIVE_BYTES or files > MAX_ARCHIVE_FILES:
            raise InputError(f"{archive} holds more than {MAX_ARCHIVE_BYTES >> 30} GB or {MAX_ARCHIVE_FILES:,} files")

    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                admit(entry.file_size)
            zipped.extractall(folder)
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            admit(member.size)
            tar.extract(member, folder, filter="data")
