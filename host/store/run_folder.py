"""Claims a run's folder for one search, and checks that a resumed search is the same one."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import filelock

from host.data.sources import visible_children
from host.errors import InputError
from host.store.run_store import STORE_NAME, RunStore

SCRATCH_NAME = ".scratch"


@contextmanager
def claim_run(folder: Path, started_s: float) -> Iterator[tuple[RunStore, Path]]:
    """Yields the store, and an empty folder that is removed afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / STORE_NAME).exists() and visible_children(folder):
        raise InputError(f"{folder} holds other files and is not a run; choose another --out")
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"another search is writing to {folder}") from None
    scratch = folder / SCRATCH_NAME
    with lock, closing(RunStore(folder, create=True, started_s=started_s)) as store:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield store, scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def require_same_search(store: RunStore, identity: dict[str, Any]) -> None:
    stored = store.fact("identity")
    if stored and store.candidates() and (differences := list(_differences(stored, identity, ""))):
        raise InputError(f"{store.folder} is a different search: {'; '.join(differences)}. Choose another --out")
    store.set_fact("identity", identity)


def _differences(then: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from _differences(then.get(key), now.get(key), f"{path}.{key}".lstrip("."))
    elif then != now:
        yield f"{path} was {then} and is now {now}"
