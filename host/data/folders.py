"""Lists a folder's recordings with their class, their speaker and, where the folder says so, their part."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from host.data.catalogue import NOISE_FOLDER, PART_NAMES, Catalogue, Entry, Targets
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
    part: str | None
    kind: str | None


class FolderSource:
    holds_numbers = False

    def __init__(self, root: Path, kinds: Mapping[str, Readable]) -> None:
        self._root = root
        self._kinds = kinds
        self._folders = _class_folders(root)
        self._noise = [path for path in _files(root / NOISE_FOLDER) if self._kind_of(path)]
        self.words = sorted({_word(folder) for folder, _ in self._folders})
        self.has_noise = bool(self._noise)

    def catalogue(self, targets: Targets, options: DataOptions) -> Catalogue:
        listed = _listed_parts(self._root)
        everything = [
            _File(path=path, folder=folder, part=part or self._listed_part(path, listed), kind=self._kind_of(path))
            for folder, part in self._folders
            if _word(folder) in targets.by_word
            for path in _files(folder)
        ]
        kind = self._usual_kind(everything, targets, options)
        files = [file for file in everything if file.kind == kind]
        groups = _groups([file.path.relative_to(file.folder) for file in files], options.group_pattern)
        tests = {file.path for file in files if file.part == "test"}
        read = self._kinds[kind].read_files([file.path for file in files], tests, options)
        if read.people:
            groups = [group or person for group, person in zip(groups, read.people, strict=True)]
        entries = []
        for file, group, digest in zip(files, groups, read.digests, strict=True):
            target = targets.by_word[_word(file.folder)]
            entries.append(Entry(name=str(file.path), target=target, part=file.part, group=group, digest=digest))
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
            unused_words=[word for word in self.words if word not in targets.by_word],
        )

    def _listed_part(self, path: Path, listed: Mapping[str, str]) -> str | None:
        return listed.get(_list_key(str(path.relative_to(self._root))))

    def _kind_of(self, path: Path) -> str | None:
        suffix = path.suffix.lower()
        if suffix in NOTE_SUFFIXES:
            return None
        # The first kind is audio, which takes whatever the others leave.
        return next((kind.name for kind in reversed(list(self._kinds.values())) if kind.takes_suffix(suffix)), None)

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
    if not top:
        raise InputError(f"{root} has no subfolders; put the recordings of each class in a folder of its name")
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
