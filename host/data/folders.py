"""Lists a folder's recordings with their class, their speaker and, where the folder says so, their part."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from host.data.catalogue import NOISE_FOLDER, Catalogue, Entry, Target, Targets
from host.data.layouts import LIST_FILES, Layout, Shelved
from host.data.options import DataOptions
from host.data.reading import Readable
from host.data.sources import visible_children, visible_files
from host.records.errors import InputError
from host.records.wording import counted

NOTE_SUFFIXES = ("", ".md", ".txt", ".json", ".xml", ".yaml", ".yml", ".pdf", ".asd", ".pkf", ".reapeaks")
PERSON = "sub|subj|subject|user|person|participant|patient|speaker|spk"
LETTER = r"[^\W\d_]"
GROUP_PATTERN = (
    rf"([^/]+)_nohash_|(?<!{LETTER})(?:{PERSON})(?:[-_ ]*0*(\d+)|[-_ ]({LETTER}[^\W_]*))|^[psu]0*(\d+)[-_ /]"
)
MIN_GROUP_FOLDERS = 3


class FolderSource:
    holds_numbers = False

    def __init__(self, place: Path, kinds: Mapping[str, Readable], options: DataOptions) -> None:
        """The `place` may also be one file."""
        self.place = place
        self.root = place if place.is_dir() else place.parent
        self._kinds = kinds
        has_chosen_classes = bool(options.classes or options.detect or options.label or options.target)
        self._layout = Layout(place, has_chosen_classes=has_chosen_classes) if place.is_dir() else None
        self._noise = [path for path in visible_files(place / NOISE_FOLDER) if self._kind_by_suffix(path)]
        self.words = self._layout.words if self._layout else []
        self.has_noise = bool(self._noise)

    def require_words(self) -> None:
        if not self._layout:
            raise InputError(
                f"{self.place} is not a folder, an .npz file, a tar or zip archive, or a table with a column "
                "called label. For another table, name the column to learn with --label or --target"
            )
        if not self.words:
            raise InputError(
                f"{self.root} has no subfolders for its classes; put the recordings of each class in a folder "
                "of its name, or name a column of classes with --label"
            )

    def files(self) -> list[Path]:
        """Wherever they lie."""
        inside = self._layout.every_file() if self._layout else []
        return [*(file.path for file in self._loose_files()), *inside]

    def first_files(self) -> list[Path]:
        """Those of the first class, or all if there is none."""
        if self._layout and self.words:
            return [file.path for file in self._layout.files({self.words[0]})]
        return self.files()

    def listed_part(self, path: Path) -> str | None:
        return self._layout.listed_part(path) if self._layout else None

    def _loose_files(self) -> list[Shelved]:
        """Those outside any folder."""
        if not self._layout:
            return [Shelved(path=self.place, word="", part=None, name=Path(self.place.name))]
        paths = [path for path in visible_children(self.root) if path.is_file() and path.name.lower() not in LIST_FILES]
        return [Shelved(path=p, word="", part=self._layout.listed_part(p), name=Path(p.name)) for p in paths]

    def catalogue(self, targets: Targets, options: DataOptions) -> Catalogue:
        everything = self._layout.files(set(targets.by_word)) if self._layout else []
        if targets.without_word is not None:
            everything += self._loose_files()
        empty = {file.path for file in everything if not file.path.stat().st_size}
        kind, files = self._usual_files([file for file in everything if file.path not in empty], targets, options)
        groups = people_in([file.name for file in files], options.group_pattern)
        tests = {file.path for file in files if file.part == "test"}
        read = kind.read_files([file.path for file in files], tests, options)
        if read.people:
            groups = [group or person for group, person in zip(groups, read.people, strict=True)]
        entries = [
            Entry(
                name=str(file.path),
                target=_target(file, targets),
                word=file.word,
                part=file.part,
                group=group,
                digest=digest,
                original=original,
            )
            for file, group, digest, original in zip(files, groups, read.digests, _originals(files), strict=True)
        ]
        notes = list(self._layout.notes) if self._layout else []
        used = {file.path for file in files} | empty
        ignored = [file for file in everything if file.path not in used]
        if targets.without_word is not None:  # such a task reads label files, and notes lie outside the folders
            ignored = [file for file in ignored if not _is_label_file_or_note(file)]
        if ignored:
            examples = ", ".join(str(file.path) for file in ignored[:3])
            finding = counted(len(ignored), "file is", "files are")
            notes.append(f"{finding} not {kind.name} data, such as {examples}")
        if empty:
            finding = counted(
                len(empty), "file is empty, and is left out:", "files are empty, and are left out, such as"
            )
            notes.append(f"{finding} {min(empty)}")
        return Catalogue(
            labels=targets.labels,
            entries=entries,
            reader=read.reader,
            given_parts=self._layout.given_parts if self._layout else set(),
            noise=[path for path in self._noise if self._kind_by_suffix(path) is kind],
            notes=notes,
            root=self.root,
            unused_words=[word for word in self.words if word not in targets.by_word],
        )

    def _kind_by_suffix(self, path: Path) -> Readable | None:
        suffix = path.suffix.lower()
        for kind in self._kinds.values():
            if suffix in kind.suffixes:
                return kind
        is_vague = any(suffix in kind.vague_suffixes for kind in self._kinds.values())
        if is_vague or suffix in NOTE_SUFFIXES or (path.parent == self.root and path != self.place):
            return None
        return next((kind for kind in self._kinds.values() if kind.takes_other_files), None)

    def _usual_files(
        self, files: list[Shelved], targets: Targets, options: DataOptions
    ) -> tuple[Readable, list[Shelved]]:
        """Those of the kind that most are."""
        kinds = {file.path: self._kind_by_suffix(file.path) for file in files}
        plain = Counter(filter(None, kinds.values()))
        stems = {path.with_suffix("") for path, kind in kinds.items() if kind}
        for path in [path for path, kind in kinds.items() if kind is None]:
            if path.with_suffix("") not in stems:  # or else it has that recording's labels or transcript
                kinds[path] = next((kind for kind in self._kinds.values() if kind.recognises(path)), None)
        counts = Counter(filter(None, kinds.values())) + Counter(plain.keys())  # a tie goes to the plain suffixes
        if not counts:
            words = ", ".join(targets.labels or targets.by_word)
            raise InputError(f"{self.root} has no audio, CSV or image files in folders named {words}")
        ((kind, _),) = counts.most_common(1)
        if options.wanted_kind not in (None, kind.name):
            raise InputError(f"{self.root} holds {kind.name} files, and {options.wanted_kind} data is needed")
        return kind, [file for file in files if kinds[file.path] is kind]


def _target(file: Shelved, targets: Targets) -> Target:
    target = targets.by_word[file.word] if file.word else targets.without_word
    assert target is not None
    return target


def _originals(files: Sequence[Shelved]) -> list[str | None]:
    """Files of one class whose names differ only in the suffix are one recording in several formats."""
    stems = [f"{file.word}/{file.path.stem.casefold()}" for file in files]
    suffixes = defaultdict(set)
    for file, stem in zip(files, stems, strict=True):
        suffixes[stem].add(file.path.suffix.lower())
    return [stem if len(suffixes[stem]) > 1 else None for stem in stems]


def _is_label_file_or_note(file: Shelved) -> bool:
    suffix = file.path.suffix.lower()
    return suffix == ".txt" or (not file.word and suffix in NOTE_SUFFIXES)


def people_in(paths: Sequence[Path], pattern: str | None, *, by_folder: bool = True) -> list[str | None]:
    """By their names within the class folder, or else by the folders that they lie in."""
    try:
        expression = re.compile(pattern or GROUP_PATTERN, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"group_pattern {pattern!r} is no regular expression: {error}") from error
    matches = [expression.search(unicodedata.normalize("NFC", path.as_posix())) for path in paths]
    if any(matches):
        return [match and match[match.lastindex or 0].casefold() for match in matches]
    if pattern:
        raise InputError(f"group_pattern {pattern!r} matches no file, such as {paths[0].as_posix()}")
    folders = [path.parts[0].casefold() if len(path.parts) > 1 else None for path in paths]
    return folders if by_folder and len(set(folders)) >= MIN_GROUP_FOLDERS else [None] * len(paths)
