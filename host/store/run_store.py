"""A run's SQLite file. Every result is committed as it arrives."""

import json
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from host.records.candidate import Candidate, State
from host.records.errors import InputError
from host.records.genome import genome_from_json, genome_to_json
from host.records.job import Trained
from host.records.measurement import Measurement

STORE_NAME = "run.sqlite"
FORMAT_VERSION = 1
SYNC_INTERVAL_S = 1.0  # bounds what a power cut can lose
TABLES = ("facts", "candidates", "models")
SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE candidates (
    id INTEGER PRIMARY KEY, genome TEXT NOT NULL, parents TEXT NOT NULL, generation INTEGER NOT NULL,
    is_finalist INTEGER NOT NULL, state TEXT NOT NULL, reason TEXT, cost TEXT,
    validation_accuracy REAL, fitness REAL, merit REAL, decided_at_s REAL
);
CREATE TABLE models (id INTEGER PRIMARY KEY REFERENCES candidates, tflite BLOB NOT NULL, weights BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""


class RunStore:
    def __init__(self, run_folder: Path, *, create: bool = False, started_s: float | None = None) -> None:
        """`started_s`, by time.monotonic(), is when this sitting began to count against the run's time."""
        self.folder, path = run_folder, run_folder / STORE_NAME
        if not create and not path.exists():
            raise InputError(f"{run_folder} is not a run: it has no {STORE_NAME}")
        try:
            if not path.exists():
                _create(path)
            self._database = sqlite3.connect(path, timeout=30)
            self._database.execute("PRAGMA trusted_schema = OFF")
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version != FORMAT_VERSION:
                raise InputError(f"{path} has format {version}, and this evoboard reads {FORMAT_VERSION}")
            objects = self._database.execute("SELECT type, name FROM sqlite_schema WHERE sql IS NOT NULL").fetchall()
            if set(objects) != {("table", name) for name in TABLES}:  # a view or trigger is a program
                raise InputError(f"{path} does not have the tables of a run")
            if create:  # a commit then survives a kill without waiting for the disk
                self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            self._is_writer, self._synced_at_s = create, time.monotonic()
            self._origin_s = (started_s or time.monotonic()) - (self.fact("elapsed_s") or 0.0)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot be read: {error}") from error

    def close(self) -> None:
        if self._is_writer:
            with suppress(sqlite3.OperationalError):  # a reader or a full disk leaves the log for the next search
                self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        self._database.close()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._origin_s

    def discount(self, seconds: float) -> None:
        self._origin_s += seconds

    def fact(self, name: str) -> Any:
        row = self._database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def set_fact(self, name: str, value: Any) -> None:
        """Also commits what `save` has begun."""
        with self._database:
            self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def save(self, candidate: Candidate, result: Trained | None = None) -> None:
        row = vars(candidate) | {
            "genome": genome_to_json(candidate.genome),
            "parents": json.dumps(candidate.parents),
            "cost": candidate.cost and json.dumps(asdict(candidate.cost)),
        }
        with self._database:
            self._database.execute(f"REPLACE INTO candidates VALUES (:{', :'.join(row)})", row)
            if result:
                self._database.execute(
                    "REPLACE INTO models VALUES (?, ?, ?)", (candidate.id, result.model, result.weights)
                )
            self.set_fact("elapsed_s", self.elapsed_s)
        if time.monotonic() > self._synced_at_s + SYNC_INTERVAL_S:
            self._database.execute("PRAGMA wal_checkpoint")
            self._synced_at_s = time.monotonic()

    def states(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT state, count(*) FROM candidates GROUP BY state"))

    def candidates(self, state: State | None = None) -> list[Candidate]:
        query = "SELECT * FROM candidates WHERE ?1 IS NULL OR state = ?1 ORDER BY id"
        return [_candidate(*row) for row in self._database.execute(query, (state,)).fetchall()]

    def candidate(self, candidate_id: int) -> Candidate:
        return _candidate(*self._database.execute("SELECT * FROM candidates WHERE id = ?", (candidate_id,)).fetchone())

    def model(self, candidate_id: int) -> bytes:
        """Empty for a candidate that was never trained."""
        row = self._database.execute("SELECT tflite FROM models WHERE id = ?", (candidate_id,)).fetchone()
        return row[0] if row else b""

    def weights(self, candidate_id: int) -> bytes | None:
        row = self._database.execute("SELECT weights FROM models WHERE id = ?", (candidate_id,)).fetchone()
        return row and row[0]


def _create(path: Path) -> None:
    """It appears whole or not at all."""
    unfinished = path.with_name(f".{path.name}")
    unfinished.unlink(missing_ok=True)
    with closing(sqlite3.connect(unfinished)) as database:
        database.executescript(SCHEMA)
    unfinished.replace(path)


def _candidate(
    candidate_id: int,
    genome: str,
    parents: str,
    generation: int,
    is_finalist: int,
    state: str,
    reason: str | None,
    cost: str | None,
    *figures: float | None,
) -> Candidate:
    measurement = Measurement.from_dict(json.loads(cost)) if cost else None
    lineage = tuple(json.loads(parents)), generation, bool(is_finalist)
    return Candidate(int(candidate_id), genome_from_json(genome), *lineage, State(state), reason, measurement, *figures)
