"""Claims a run's folder for one search, and checks that a resumed search is the same one."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import filelock

from host.data.sources import visible_children
from host.places.local import LOG_NAME
from host.records.errors import InputError
from host.store.run_store import STORE_NAME, RunStore

SCRATCH_NAME, LOCK_NAME, UNFINISHED_PREFIX = ".scratch", ".lock", ".unfinished-"
OWN_NAMES = (SCRATCH_NAME, LOCK_NAME, LOG_NAME, *(STORE_NAME + ending for ending in ("", "-journal", "-wal", "-shm")))


@contextmanager
def locked_run(folder: Path, started_s: float | None = None) -> Iterator[RunStore]:
    """The one writer of a run. With `started_s` it is a search, which may create the store."""
    if started_s is None:
        RunStore(folder).close()
    for link in (path for path in folder.iterdir() if path.name in OWN_NAMES and path.is_symlink()):
        raise InputError(f"{link} is a link, and evoboard writes only within a run's folder")
    try:
        lock = filelock.FileLock(folder / LOCK_NAME).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"another search is writing to {folder}") from None
    with lock, closing(RunStore(folder, create=started_s is not None, started_s=started_s)) as store:
        yield store


@contextmanager
def claim_run(folder: Path, started_s: float) -> Iterator[tuple[RunStore, Path]]:
    """Yields the store, and an empty folder that is removed afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / STORE_NAME).exists() and visible_children(folder):
        raise InputError(f"{folder} holds other files and is not a run; choose another --out")
    scratch = folder.resolve() / SCRATCH_NAME
    with locked_run(folder, started_s) as store:
        for leftover in (scratch, *folder.glob(f"{UNFINISHED_PREFIX}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        scratch.mkdir()
        try:
            yield store, scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def require_same_search(store: RunStore, identity: Mapping[str, Any]) -> None:
    stored = store.fact("identity")
    if stored and store.fact("elapsed_s") and (differences := list(_differences(stored, identity, ""))):
        raise InputError(f"{store.folder} is a different search: {'; '.join(differences)}. Choose another --out")
    store.set_fact("identity", identity)


def _differences(then: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _differences(then.get(key), now.get(key), f"{path}.{key}".lstrip("."))
    elif then != now:
        yield f"{path} was {then} and is now {now}"
