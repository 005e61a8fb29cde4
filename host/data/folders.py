"""Lists a folder's recordings with their class, their speaker and, where the folder says so, their part."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from host.data.catalogue import NOISE_FOLDER, PART_NAMES, Catalogue, Entry, Target, Targets
from host.data.options import DataOptions
from host.data.reading import Readable
from host.data.sources import is_hidden, visible_children
from host.records.errors import InputError

LIST_FILES = {"validation_list.txt": "validation", "testing_list.txt": "test"}
NOTE_SUFFIXES = ("", ".md", ".txt", ".json", ".xml", ".yaml", ".yml", ".pdf", ".asd", ".pkf", ".reapeaks")
PERSON = "sub|subj|subject|user|person|participant|patient|speaker|spk"
GROUP_PATTERN = (
    rf"([^/]+)_nohash_|(?<![a-z])(?:{PERSON})(?:[-_ ]*0*(\d+)|[-_ ]([a-z]\w*?)(?![a-z\d]))|^[psu]0*(\d+)[-_ /]"
)
MIN_GROUP_FOLDERS = 3


@dataclass(frozen=True, kw_only=True)
class _File:
    path: Path
    folder: Path  # of its class
    target: Target
    part: str | None
    kind: str | None


class FolderSource:
    holds_numbers = False

    def __init__(self, place: Path, kinds: Mapping[str, Readable]) -> None:
        """The `place` may also be one file."""
        self._place = place
        self._root = place if place.is_dir() else place.parent
        self._kinds = kinds
        self._folders = _class_folders(place) if place.is_dir() else []
        self._noise = [path for path in _files(place / NOISE_FOLDER) if self._kind_of(path)]
        self.words = sorted({_word(folder) for folder, _ in self._folders})
        self.has_noise = bool(self._noise)

    def require_words(self) -> None:
        if self._place != self._root:
            raise InputError(f"{self._place} is not a folder, an .npz file, or a tar or zip archive")
        if not self.words:
            raise InputError(
                f"{self._root} has no subfolders; put the recordings of each class in a folder of its name"
            )

    def catalogue(self, targets: Targets, options: DataOptions) -> Catalogue:
        listed = _listed_parts(self._root) if self._place.is_dir() else {}
        everything = []
        for folder, part in self._folders:
            if (target := targets.by_word.get(_word(folder))) is not None:
                everything += [self._file(path, folder, target, part, listed) for path in _files(folder)]
        if targets.without_word is not None:
            loose = visible_children(self._root) if self._place.is_dir() else [self._place]
            loose = [path for path in loose if path.is_file() and path.suffix.lower() not in NOTE_SUFFIXES]
            everything += [self._file(path, self._root, targets.without_word, None, listed) for path in loose]
            everything = [file for file in everything if file.path.suffix.lower() != ".txt"]
        kind = self._usual_kind(everything, targets, options)
        files = [file for file in everything if file.kind == kind]
        groups = _groups([file.path.relative_to(file.folder) for file in files], options.group_pattern)
        tests = {file.path for file in files if file.part == "test"}
        read = self._kinds[kind].read_files([file.path for file in files], tests, options)
        if read.people:
            groups = [group or person for group, person in zip(groups, read.people, strict=True)]
        entries = [
            Entry(name=str(file.path), target=file.target, part=file.part, group=group, digest=digest)
            for file, group, digest in zip(files, groups, read.digests, strict=True)
        ]
        notes = []
        if ignored := [str(file.path) for file in everything if file.kind != kind]:
            notes.append(f"{len(ignored)} files are not {kind} data, such as {', '.join(ignored[:3])}")
        return Catalogue(
            labels=targets.labels,
            entries=entries,
            reader=read.reader,
            given_parts={part for _, part in self._folders if part} | set(listed.values()),
            noise=[path for path in self._noise if self._kind_of(path) == kind],
            notes=notes,
            root=self._root,
            unused_words=[word for word in self.words if word not in targets.by_word],
        )

    def _file(self, path: Path, folder: Path, target: Target, part: str | None, listed: Mapping[str, str]) -> _File:
        part = part or listed.get(_list_key(str(path.relative_to(self._root))))
        return _File(path=path, folder=folder, target=target, part=part, kind=self._kind_of(path))

    def _kind_of(self, path: Path) -> str | None:
        suffix = path.suffix.lower()
        for kind in self._kinds.values():
            if suffix in kind.suffixes:
                return kind.name
        if suffix in NOTE_SUFFIXES or (path.parent == self._root and path != self._place):
            return None
        return next((kind.name for kind in self._kinds.values() if kind.takes_other_files), None)

    def _usual_kind(self, files: list[_File], targets: Targets, options: DataOptions) -> str:
        counts = Counter(file.kind for file in files if file.kind)
        if not counts:
            words = ", ".join(targets.labels or targets.by_word)
            raise InputError(f"{self._root} has no audio, CSV or image files in folders named {words}")
        ((kind, _),) = counts.most_common(1)
        if options.wanted_kind not in (None, kind):
            raise InputError(f"{self._root} holds {kind} files, and {options.wanted_kind} data is needed")
        return kind


def _word(folder: Path) -> str:
    """macOS stores an accent apart from its letter, and keyboards do not."""
    return unicodedata.normalize("NFC", folder.name)


def _files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(p for p in found if not any(is_hidden(name) for name in p.relative_to(folder).parts))


def _groups(paths: list[Path], pattern: str | None) -> list[str | None]:
    """By their names within the class folder, or else by the folders that they lie in."""
    try:
        expression = re.compile(pattern or GROUP_PATTERN, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"group_pattern {pattern!r} is no regular expression: {error}") from error
    matches = [expression.search(path.as_posix()) for path in paths]
    if any(matches):
        return [match and match[match.lastindex or 0].casefold() for match in matches]
    if pattern:
        raise InputError(f"group_pattern {pattern!r} matches no file, such as {paths[0].as_posix()}")
    folders = [path.parts[0].casefold() if len(path.parts) > 1 else None for path in paths]
    return folders if len(set(folders)) >= MIN_GROUP_FOLDERS else [None] * len(paths)


def _class_folders(root: Path) -> list[tuple[Path, str | None]]:
    def subfolders(folder: Path) -> list[Path]:
        return [path for path in visible_children(folder) if path.is_dir() and path.name != NOISE_FOLDER]

    top = subfolders(root)
    if all(folder.name.lower() in PART_NAMES and subfolders(folder) for folder in top):
        parts = {folder: PART_NAMES[folder.name.lower()] for folder in top}
        return [
            (word, None if part == "train" else part) for folder, part in parts.items() for word in subfolders(folder)
        ]
    return [(folder, None) for folder in top]


def _list_key(relative_path: str) -> str:
    """Lists outlive changes of case, of operating system and of audio format."""
    name = relative_path.strip().strip('"').replace("\\", "/").removeprefix("./").casefold()
    return unicodedata.normalize("NFC", name.rpartition(".")[0] or name)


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
