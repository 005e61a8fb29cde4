"""The tables of a run's SQLite file, and the step from each earlier format to the next."""

import json
import sqlite3
from typing import Any

from host.tasks.intervals import wilson_interval

FORMAT_VERSION = 2
TABLES = ("facts", "candidates", "models")
SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE candidates (
    id INTEGER PRIMARY KEY, genome TEXT NOT NULL, parents TEXT NOT NULL, generation INTEGER NOT NULL,
    is_finalist INTEGER NOT NULL, state TEXT NOT NULL, reason TEXT, cost TEXT,
    fitness REAL, merit REAL, decided_at_s REAL, score TEXT, steps INTEGER
);
CREATE TABLE models (
    id INTEGER PRIMARY KEY REFERENCES candidates, tflite BLOB NOT NULL, weights BLOB NOT NULL, tflite_crc INTEGER
);
PRAGMA user_version = {FORMAT_VERSION};
"""


def migrate(database: sqlite3.Connection, version: int) -> None:
    """All of it happens, or none."""
    with database:
        database.execute("BEGIN")
        for earlier in range(version, FORMAT_VERSION):
            MIGRATIONS[earlier](database)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _from_format_1(database: sqlite3.Connection) -> None:
    """It knew only classifiers, and had no checksums."""
    facts = {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM facts")}
    database.execute("ALTER TABLE models ADD COLUMN tflite_crc INTEGER")
    database.execute("ALTER TABLE candidates ADD COLUMN score TEXT")
    database.execute("ALTER TABLE candidates ADD COLUMN steps INTEGER")
    scored = database.execute("SELECT id, validation_accuracy FROM candidates WHERE validation_accuracy IS NOT NULL")
    for candidate_id, accuracy in scored.fetchall():
        interval = wilson_interval(accuracy, facts["data"]["examples"]["validation"])
        score = _accuracy_score({"accuracy": accuracy, "confidence_interval": interval})
        database.execute("UPDATE candidates SET score = ? WHERE id = ?", (json.dumps(score), candidate_id))
    database.execute("ALTER TABLE candidates DROP COLUMN validation_accuracy")

    if "identity" in facts:
        facts["identity"]["task"] = "classify"
    if "schedule" in facts:
        facts["schedule"] = dict(zip(("budget_s", "extended_at_s"), facts["schedule"], strict=True))
    if "test" in facts:
        facts["test"] = {"candidate": facts["test"].pop("candidate"), "score": _accuracy_score(facts["test"])}
    for results in facts.get("remeasured", {}).values():
        for result in results:
            if "cycles" in result:
                result["cost"] = dict(result)
    database.executemany("REPLACE INTO facts VALUES (?, ?)", [(name, json.dumps(facts[name])) for name in facts])


def _accuracy_score(figures: dict[str, Any]) -> dict[str, Any]:
    return {"quality": figures["accuracy"], "least_quality": figures["confidence_interval"][0], "figures": figures}


MIGRATIONS = {1: _from_format_1}
