"""Lists a folder's recordings with their class and, where the folder says so, their part."""

import difflib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from host.data.sources import is_hidden, visible_children
from host.errors import InputError

PARTS = ("train", "validation", "test")
UNKNOWN, SILENCE, NOISE_FOLDER = "_unknown_", "_silence_", "_background_noise_"
LIST_FILES = {"validation_list.txt": "validation", "testing_list.txt": "test"}
PART_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SPEAKER_SEPARATOR = "_nohash_"
COMPANION_SUFFIXES = {"", ".md", ".txt", ".json", ".xml", ".yaml", ".yml", ".pdf", ".asd", ".pkf", ".reapeaks"}


@dataclass(frozen=True)
class Entry:
    path: Path
    word: str  # its folder
    label: str
    part: str | None
    digest: bytes  # of the content

    @property
    def speaker(self) -> str | None:
        speaker, found, _ = self.path.name.partition(SPEAKER_SEPARATOR)
        return speaker if found else None


@dataclass(frozen=True)
class Catalogue:
    labels: list[str]
    entries: list[Entry]
    noise: list[Path]
    given_parts: set[str]
    ignored: list[Path]
    unused_words: list[str]

    @property
    def makes_silence(self) -> bool:
        return SILENCE in self.labels and bool(self.noise) and all(e.label != SILENCE for e in self.entries)

    @property
    def fingerprint(self) -> str:
        entries = sorted((e.label, e.part or "", e.speaker or "", e.digest) for e in self.entries)
        return hashlib.sha256(repr((entries, [_digest(path) for path in self.noise])).encode()).hexdigest()[:16]


def catalogue(root: Path, classes: Sequence[str] | None, *, allow_absent_classes: bool = False) -> Catalogue:
    folders = _class_folders(root)
    words = sorted({folder.name for folder, _ in folders})
    noise = [path for path in _files(root / NOISE_FOLDER) if path.suffix.lower() not in COMPANION_SUFFIXES]
    labels = list(classes or words)
    label_of = _match_classes(labels, words, bool(noise), allow_absent_classes)
    listed = _listed_parts(root)
    entries, ignored = [], []
    for folder, part in folders:
        for path in _files(folder) if folder.name in label_of else []:
            if path.suffix.lower() in COMPANION_SUFFIXES:
                ignored.append(path)
            else:
                listed_part = listed.get(_list_key(path.relative_to(root).as_posix()))
                entries.append(Entry(path, folder.name, label_of[folder.name], part or listed_part, _digest(path)))
    given = {part for _, part in folders if part} | set(listed.values())
    return Catalogue(labels, entries, noise, given, ignored, [word for word in words if word not in label_of])


def _files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(p for p in found if not any(is_hidden(Path(name)) for name in p.relative_to(folder).parts))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _class_folders(root: Path) -> list[tuple[Path, str | None]]:
    def subfolders(folder: Path) -> list[Path]:
        return [path for path in visible_children(folder) if path.is_dir() and path.name != NOISE_FOLDER]

    top = subfolders(root)
    if not top:
        raise InputError(f"{root} has no subfolders; put the recordings of each class in a folder of its name")
    if all(folder.name.lower() in PART_FOLDERS and subfolders(folder) for folder in top):
        parts = {folder: PART_FOLDERS[folder.name.lower()] for folder in top}
        return [(word, None if part == "train" else part) for f, part in parts.items() for word in subfolders(f)]
    return [(folder, None) for folder in top]


def _match_classes(labels: list[str], words: list[str], has_noise: bool, allow_absent: bool) -> dict[str, str]:
    """The label of each folder that is used."""
    if len(set(labels)) < len(labels):
        raise InputError(f"the class {max(labels, key=labels.count)!r} is listed twice")
    label_of = {}
    for label in labels:
        matches = [word for word in words if word.casefold() == label.casefold()]
        if label in words or len(matches) == 1:
            label_of[label if label in words else matches[0]] = label
        elif allow_absent or label == UNKNOWN or (label == SILENCE and has_noise):
            continue
        elif label == SILENCE:
            raise InputError(f"{SILENCE} needs recordings in a folder called {NOISE_FOLDER} or {SILENCE}")
        else:
            close = difflib.get_close_matches(label, words, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(words)}"
            raise InputError(f"there is no class {label!r}; {hint}")
    others = dict.fromkeys((word for word in words if word != SILENCE), UNKNOWN) if UNKNOWN in labels else {}
    return others | label_of


def _list_key(relative_path: str) -> str:
    """Lists outlive changes of case, of operating system and of audio format."""
    name = relative_path.strip().strip('"').replace("\\", "/").removeprefix("./").casefold()
    return name.rpartition(".")[0] or name


def _listed_parts(root: Path) -> dict[str, str]:
    listed: dict[str, str] = {}
    for path in (path for path in visible_children(root) if path.name.lower() in LIST_FILES):
        part = LIST_FILES[path.name.lower()]
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
        for key in filter(None, map(_list_key, lines)):
            if "/" in key and listed.setdefault(key, part) != part:
                raise InputError(f"{key} is listed for both validation and test")
    return listed
