"""Where a folder keeps its classes and its parts."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from host.data.catalogue import NOISE_FOLDER, PART_NAMES
from host.data.sources import visible_children, visible_files
from host.records.errors import InputError
from host.records.run import STORE_NAME
from host.records.wording import counted

LIST_FILES = {"validation_list.txt": "validation", "testing_list.txt": "test"}
LABELS_FILE = "info.labels"  # of an Edge Impulse export
MAX_LABELS_BYTES = 256 << 20
PART_FOLDER = re.compile(rf"(?:[^\W_]*[-_ .])?({'|'.join(PART_NAMES)})[-_ .]?(?:set|data|dataset|images|files|split)?")


@dataclass(frozen=True, kw_only=True)
class Shelved:
    """A file, and what its place says about it."""

    path: Path
    word: str
    part: str | None  # None for the training files, from which a missing part may still be taken
    name: Path  # what is left of its path beside class and part, which may name a person


@dataclass(frozen=True, kw_only=True)
class Shelf:
    folder: Path
    word: str | None  # None where each file's name or a list gives its class
    part: str | None


class _Label(BaseModel):
    label: str | None = None


class _Labelled(BaseModel):
    path: str
    label: _Label


class _Labels(BaseModel):
    files: list[_Labelled]


class Layout:
    """It lists a class's files only when they are asked for."""

    def __init__(self, root: Path, *, has_chosen_classes: bool) -> None:
        self.root = root
        self.notes: list[str] = []
        self._shelves = self._find_shelves(has_chosen_classes=has_chosen_classes)
        self._named = [file for shelf in self._shelves if shelf.word is None for file in self._named_files(shelf)]
        self.words = sorted({shelf.word for shelf in self._shelves if shelf.word} | {f.word for f in self._named})
        self._listed = _listed_parts(root)
        self.given_parts = {shelf.part for shelf in self._shelves if shelf.part} | set(self._listed.values())

    def files(self, words: set[str]) -> list[Shelved]:
        found = [file for file in self._named if file.word in words]
        for shelf in self._shelves:
            if shelf.word is not None and shelf.word in words:
                found += [self._shelved(path, shelf, shelf.word) for path in visible_files(shelf.folder)]
        return found

    def every_file(self) -> list[Path]:
        """In any folder, whatever its name."""
        return [path for folder in _subfolders(self.root) for path in visible_files(folder)]

    def listed_part(self, path: Path) -> str | None:
        return self._listed.get(_list_key(str(path.relative_to(self.root)))) if self._listed else None

    def _shelved(self, path: Path, shelf: Shelf, word: str) -> Shelved:
        part = shelf.part or self.listed_part(path)
        return Shelved(path=path, word=word, part=part, name=path.relative_to(shelf.folder))

    def _find_shelves(self, *, has_chosen_classes: bool) -> list[Shelf]:
        top = _subfolders(self.root)
        parts = {folder: part for folder in top if (part := part_named(folder.name))}
        filled = {folder: part for folder, part in parts.items() if _subfolders(folder)}
        if len(filled) == len(top) or len(set(filled.values())) > 1:
            if others := [folder.name for folder in top if folder not in filled]:
                self.notes.append(f"these folders are no part with classes, and are left out: {', '.join(others)}")
            return [
                Shelf(folder=folder, word=_word(folder.name), part=_given(part))
                for above, part in filled.items()
                for folder in _subfolders(above)
            ]
        if len(parts) == len(top) and not filled:
            return [Shelf(folder=folder, word=None, part=_given(part)) for folder, part in parts.items()]
        is_vehicle = len(top) > 2 and [folder.name.casefold() for folder in parts] == ["train"]
        if filled and not (has_chosen_classes or is_vehicle):
            raise InputError(
                f"{min(filled)} looks like a part of a split, and not all folders beside it do. Call them train, "
                "validation and test, each with a folder for each class; if they are classes, list them in --classes"
            )
        return [shelf for folder in top for shelf in self._class_shelves(folder)]

    def _class_shelves(self, folder: Path) -> list[Shelf]:
        word, inner = _word(folder.name), _subfolders(folder)
        parts = {each: part for each in inner if (part := part_named(each.name))}
        names = set(parts.values())
        if not parts or (names == {"validation"} and len(inner) > len(parts)):  # Val and Dev are people too
            return [Shelf(folder=folder, word=word, part=None)]
        if strays := [path for path in visible_children(folder) if path not in parts]:
            if "train" not in names:
                raise InputError(
                    f"{min(parts)} looks like a part of a split. Put what lies beside it into a folder called train, "
                    "or give it another name"
                )
            finding = counted(
                len(strays),
                "file or folder lies beside the parts, and is",
                "files or folders lie beside the parts, and are",
            )
            self.notes.append(f"{finding} left out: {strays[0]}")
        return [Shelf(folder=each, word=word, part=_given(part)) for each, part in parts.items()]

    def _named_files(self, shelf: Shelf) -> list[Shelved]:
        """As Edge Impulse exports them: `label.name.wav`, unless its list has another label."""
        listed = _listed_labels(self.root) | _listed_labels(shelf.folder)
        files, unlabelled = [], []
        for path in visible_files(shelf.folder):
            prefix, _, name = path.name.partition(".")
            word = listed.get(path, prefix if "." in name else None)
            if word:
                files.append(Shelved(path=path, word=_word(word), part=shelf.part, name=Path(name)))
            elif path.name != LABELS_FILE:
                unlabelled.append(path)
        if unlabelled and files:
            finding = counted(
                len(unlabelled), "file has no single label, and is", "files have no single label, and are"
            )
            self.notes.append(f"{finding} left out: {unlabelled[0]}")
        return files


def part_named(name: str) -> str | None:
    match = PART_FOLDER.fullmatch(name.casefold())
    return PART_NAMES[match[1]] if match else None


def _given(part: str) -> str | None:
    return None if part == "train" else part


def _word(name: str) -> str:
    """macOS stores an accent apart from its letter, and keyboards do not."""
    return unicodedata.normalize("NFC", name)


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in visible_children(folder, only_folders=True) if not _is_no_class(path)]


def _is_no_class(folder: Path) -> bool:
    """After `evolve .`, the results lie among the data."""
    runs = (folder, *visible_children(folder, only_folders=True))
    return folder.name == NOISE_FOLDER or any((run / STORE_NAME).exists() for run in runs)


def _listed_labels(folder: Path) -> dict[Path, str | None]:
    path = folder / LABELS_FILE
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_LABELS_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_LABELS_BYTES >> 20} MB")
    try:
        return {folder / file.path: file.label.label for file in _Labels.model_validate_json(path.read_bytes()).files}
    except ValidationError as error:
        raise InputError(f"{path} is not Edge Impulse's list of files, each with a path and a label") from error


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
