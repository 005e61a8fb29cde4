"""A run's SQLite file. Every result is committed as it arrives."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from host.records.candidate import Candidate, State
from host.records.errors import InputError
from host.records.genome import genome_from_json, genome_to_json
from host.records.job import Trained
from host.records.run import STORE_NAME, RunFacts
from host.store.schema import FORMAT_VERSION, MIGRATIONS, SCHEMA, TABLES, migrate

SYNC_INTERVAL_S = 1.0  # bounds what a power cut can lose
COLUMNS = tuple(field.name for field in fields(Candidate))
JSON_COLUMNS = ("parents", "cost", "score")

_facts_format = TypeAdapter(RunFacts)
_candidate_format = TypeAdapter(Candidate)


class RunStore:
    """Only a writer changes the file. A reader of an earlier format migrates a copy in memory."""

    def __init__(self, run_folder: Path, *, is_writer: bool = False) -> None:
        self.folder = run_folder
        self._path = run_folder / STORE_NAME
        self._is_writer = is_writer
        self._synced_at_s = time.monotonic()
        if not self._path.exists():
            if not is_writer:
                raise InputError(f"{run_folder} is not a run: it has no {STORE_NAME}")
            _create(self._path)
        with self._reading():
            self._database = sqlite3.connect(self._path, timeout=30)
            version = self._checked_version()
            if version != FORMAT_VERSION:
                self._migrate(version)
            if is_writer:  # a commit then survives a kill without waiting for the disk
                self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            else:  # all that it reads is then of one moment
                self._database.execute("BEGIN")
            rows = self._database.execute("SELECT name, value FROM facts")
            self.facts = _facts_format.validate_python({name: json.loads(value) for name, value in rows})

    def close(self) -> None:
        if self._is_writer:
            with suppress(sqlite3.OperationalError):  # a reader or a full disk leaves the log for the next search
                self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        self._database.close()

    def require_sound(self) -> None:
        """It reads the whole file."""
        with self._reading():
            (verdict,) = self._database.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)

    def require(self, is_complete: object) -> None:
        if not is_complete:
            raise self._damaged("a part of its results is missing")

    def remember(self, **changes: Any) -> None:
        """Sets fields of `facts`, and commits what `save` has begun."""
        facts = replace(self.facts, **changes)
        values = _facts_format.dump_python(facts, mode="json", include=set(changes))
        with self._database:
            rows = [(name, json.dumps(value)) for name, value in values.items()]
            self._database.executemany("REPLACE INTO facts VALUES (?, ?)", rows)
        self.facts = facts

    def save(self, candidate: Candidate, elapsed_s: float, result: Trained | None = None) -> None:
        row = _candidate_format.dump_python(candidate, mode="json", exclude={"genome"})
        row["genome"] = genome_to_json(candidate.genome)
        for name in JSON_COLUMNS:
            if row[name] is not None:
                row[name] = json.dumps(row[name])
        with self._database:
            self._database.execute(f"REPLACE INTO candidates ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            if result:
                model = (candidate.id, result.model, result.weights, zlib.crc32(result.model))
                self._database.execute("REPLACE INTO models VALUES (?, ?, ?, ?)", model)
            self.remember(elapsed_s=elapsed_s)
        if time.monotonic() > self._synced_at_s + SYNC_INTERVAL_S:
            self._database.execute("PRAGMA wal_checkpoint")
            self._synced_at_s = time.monotonic()

    def candidates(self, state: State | None = None) -> list[Candidate]:
        return self._select("?1 IS NULL OR state = ?1", state)

    def candidate(self, candidate_id: int) -> Candidate:
        found = self._select("id = ?", candidate_id)
        if not found:
            raise self._damaged(f"candidate {candidate_id} is missing")
        return found[0]

    def model(self, candidate_id: int) -> bytes:
        with self._reading():
            row = self._database.execute(
                "SELECT tflite, tflite_crc FROM models WHERE id = ?", (candidate_id,)
            ).fetchone()
            if row is None or row[1] not in (None, zlib.crc32(row[0])):
                raise self._damaged(f"the model of candidate {candidate_id} is not as it was written")
            return row[0]

    def has_checksum(self, candidate_id: int) -> bool:
        """Models from format 1 have none."""
        with self._reading():
            query = "SELECT 1 FROM models WHERE id = ? AND tflite_crc IS NOT NULL"
            return self._database.execute(query, (candidate_id,)).fetchone() is not None

    def holder_of(self, content: bytes) -> int | None:
        """The candidate whose model this is."""
        with self._reading():
            row = self._database.execute("SELECT id FROM models WHERE tflite = ?", (content,)).fetchone()
            return row[0] if row else None

    def weights(self, candidate_id: int) -> bytes | None:
        with self._reading():
            row = self._database.execute("SELECT weights FROM models WHERE id = ?", (candidate_id,)).fetchone()
            return row[0] if row else None

    def _select(self, condition: str, value: object) -> list[Candidate]:
        query = f"SELECT {', '.join(COLUMNS)} FROM candidates WHERE {condition} ORDER BY id"
        with self._reading():
            return [_candidate(row) for row in self._database.execute(query, (value,)).fetchall()]

    def _checked_version(self) -> int:
        self._database.execute("PRAGMA trusted_schema = OFF")
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(f"{self._path} has format {version}, and this evoboard reads up to {FORMAT_VERSION}")
        objects = self._database.execute("SELECT type, name FROM sqlite_schema WHERE sql IS NOT NULL").fetchall()
        is_known = version == FORMAT_VERSION or version in MIGRATIONS
        if not is_known or set(objects) != {("table", name) for name in TABLES}:  # a view or trigger is a program
            raise InputError(f"{self._path} does not have the tables of a run")
        return version

    def _migrate(self, version: int) -> None:
        if not self._is_writer:
            with closing(self._database) as stored:
                self._database = sqlite3.connect(":memory:")
                stored.backup(self._database)
        migrate(self._database, version)

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self._path} is damaged: {cause}. The other files of the run are left as they are")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise InputError(f"{self._path} cannot be read: {error}") from error
        except (sqlite3.DatabaseError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._damaged(str(error).partition("\n")[0] or type(error).__name__) from error


def _create(path: Path) -> None:
    """It appears whole or not at all."""
    unfinished = path.with_name(f".{path.name}")
    unfinished.unlink(missing_ok=True)
    with closing(sqlite3.connect(unfinished)) as database:
        database.executescript(SCHEMA)
    unfinished.replace(path)


def _candidate(row: tuple[Any, ...]) -> Candidate:
    values = dict(zip(COLUMNS, row, strict=True))
    values["genome"] = genome_from_json(values["genome"])
    for name in JSON_COLUMNS:
        if values[name] is not None:
            values[name] = json.loads(values[name])
    return _candidate_format.validate_python(values)
