"""Lists a folder's recordings with their class, their speaker and, where the folder says so, their part."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from host.data.audio import AudioReader
from host.data.catalogue import NOISE_FOLDER, PART_NAMES, Catalogue, Entry, Reader, file_digest, match_classes
from host.data.images import ImageReader
from host.data.options import DataOptions
from host.data.series import SeriesReader
from host.data.sources import is_hidden, visible_children
from host.records.errors import InputError

LIST_FILES = {"validation_list.txt": "validation", "testing_list.txt": "test"}
KINDS_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv"), "series"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"), "image"),
    **dict.fromkeys(("", ".md", ".txt", ".json", ".xml", ".yaml", ".yml", ".pdf", ".asd", ".pkf", ".reapeaks"), "note"),
}
PERSON = "sub|subj|subject|user|person|participant|patient|speaker|spk"
GROUP_PATTERN = (
    rf"([^/]+)_nohash_|(?<![a-z])(?:{PERSON})(?:[-_ ]*0*(\d+)|[-_ ]([a-z]\w*?)(?![a-z\d]))|^[psu]0*(\d+)[-_ /]"
)
MIN_GROUP_FOLDERS = 3


def catalogue_folder(root: Path, options: DataOptions) -> Catalogue:
    folders = _class_folders(root)
    words = sorted({_word(folder) for folder, _ in folders})
    noise = [path for path in _files(root / NOISE_FOLDER) if _kind(path) == "audio"]
    labels = list(options.classes or words)
    label_of = match_classes(labels, words, has_noise=bool(noise), allow_absent=bool(options.model_form))
    files = [(path, folder, part) for folder, part in folders if _word(folder) in label_of for path in _files(folder)]
    kinds = Counter(kind for path, _, _ in files if (kind := _kind(path)) != "note")
    if not kinds:
        raise InputError(f"{root} has no audio, CSV or image files in folders named {', '.join(labels)}")
    kind = kinds.most_common(1)[0][0]
    if (wanted := options.model_form.kind if options.model_form else options.kind or kind) != kind:
        needed = "arrays are" if wanted == "table" else f"{wanted} files are"
        raise InputError(f"{root} holds {kind} files, and {needed} needed")
    ignored = [path for path, _, _ in files if _kind(path) != kind]
    files = [file for file in files if _kind(file[0]) == kind]
    paths = [path for path, _, _ in files]
    groups = _groups([path.relative_to(folder) for path, folder, _ in files], options.group_pattern)
    reader: Reader
    if kind == "series":
        reader = series = SeriesReader(paths, options)
        digests = [series.digest(path) for path in paths]
        groups = [group or series.subject(path) for path, group in zip(paths, groups, strict=True)]
    else:
        digests = [file_digest(path) for path in paths]
        shuffled = [path for _, path in sorted(zip(digests, paths, strict=True))]
        reader = (AudioReader if kind == "audio" else ImageReader)(shuffled, options.model_form)
    listed = _listed_parts(root)
    entries = [
        Entry(
            str(path),
            label_of[_word(folder)],
            part or listed.get(_list_key(str(path.relative_to(root)))),
            group,
            digest,
        )
        for (path, folder, part), group, digest in zip(files, groups, digests, strict=True)
    ]
    given = {part for _, part in folders if part} | set(listed.values())
    notes = [f"{len(ignored)} files are not {kind} data, such as {', '.join(map(str, ignored[:3]))}"] * bool(ignored)
    return Catalogue(labels, entries, reader, given, noise, notes, [word for word in words if word not in label_of])


def _kind(path: Path) -> str:
    return KINDS_BY_SUFFIX.get(path.suffix.lower(), "audio")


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
        return [(word, None if part == "train" else part) for f, part in parts.items() for word in subfolders(f)]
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
