"""Gives a run's folder to one command at a time, and checks that a resumed search is the same one."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import filelock

from host.data.sources import visible_children
from host.records.errors import InputError
from host.records.run import STORE_NAME, Identity
from host.store.run_store import RunStore

SCRATCH_NAME, LOCK_NAME, LOG_NAME, UNFINISHED_PREFIX = ".scratch", ".lock", "workers.log", ".unfinished-"
OWN_NAMES = (SCRATCH_NAME, LOCK_NAME, LOG_NAME, *(STORE_NAME + ending for ending in ("", "-journal", "-wal", "-shm")))


class RunBusyError(InputError):
    """Another command holds the run's lock."""


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    for name in OWN_NAMES:
        if (folder / name).is_symlink():
            raise InputError(f"{folder / name} is a link, and evoboard writes only within a run's folder")
    try:
        lock = filelock.FileLock(folder / LOCK_NAME).acquire(timeout=0)
    except filelock.Timeout:
        raise RunBusyError(f"another search or command is writing to {folder}") from None
    with lock:
        yield


@contextmanager
def locked_run(folder: Path, *, changes_store: bool = False) -> Iterator[RunStore]:
    """For a command that writes into the folder of an existing run."""
    if not (folder / STORE_NAME).exists():
        raise InputError(f"{folder} is not a run: it has no {STORE_NAME}")
    with _locked(folder), closing(RunStore(folder, is_writer=changes_store)) as store:
        store.require_sound()
        yield store


@contextmanager
def claim_run(folder: Path) -> Iterator[tuple[RunStore, Path]]:
    """For a search. Yields the store, and an empty folder that is removed afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / STORE_NAME).exists() and visible_children(folder):
        raise InputError(f"{folder} holds other files and is not a run; choose another --out")
    scratch = folder.resolve() / SCRATCH_NAME
    with _locked(folder), closing(RunStore(folder, is_writer=True)) as store:
        store.require_sound()
        for leftover in (scratch, *folder.glob(f"{UNFINISHED_PREFIX}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        scratch.mkdir()
        try:
            yield store, scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def require_same_search(store: RunStore, identity: Identity) -> None:
    stored = store.facts.identity
    if stored and store.facts.elapsed_s:
        advice = f"Choose another --out; with --from {store.folder}, the new search starts from this one's results"
        if stored.split != identity.split:
            raise InputError(f"{store.folder} is from an evoboard that split the data differently. {advice}")
        if differences := list(_differences(stored.as_json(), identity.as_json(), "")):
            raise InputError(f"{store.folder} is a different search: {'; '.join(differences)}. {advice}")
    store.remember(identity=identity)


def is_same_search(folder: Path, identity: Identity) -> bool:
    try:
        with closing(RunStore(folder)) as store:
            stored = store.facts.identity
    except InputError:
        return False
    return stored is not None and not any(_differences(stored.as_json(), identity.as_json(), ""))


def _differences(then: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _differences(then.get(key), now.get(key), f"{path}.{key}".lstrip("."))
    elif then != now:
        yield f"{path} was {then} and is now {now}"
