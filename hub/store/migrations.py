"""The database's format. Its version is the number of migrations applied.

A released migration never changes: add another. The JSON in `runs.record` is part of the format too.
A new field there needs a default, and a renamed one a migration.
"""

import sqlite3
from collections.abc import Sequence

from hub.model.errors import StateError

MIGRATIONS = (
    """
    CREATE TABLE hub (id TEXT NOT NULL);
    INSERT INTO hub VALUES (lower(hex(randomblob(8))));

    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        pool TEXT,  -- where its volume is, once a run has been placed
        UNIQUE (user, task)
    );
    CREATE TABLE runs (
        arrival INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session_id TEXT NOT NULL REFERENCES sessions (id),
        number INTEGER NOT NULL,
        state TEXT NOT NULL,
        settled INTEGER NOT NULL,
        archived INTEGER NOT NULL DEFAULT 0,
        record TEXT NOT NULL,
        UNIQUE (session_id, number)
    );
    CREATE INDEX runs_unsettled ON runs (arrival) WHERE NOT settled;
    CREATE INDEX runs_unarchived ON runs (arrival) WHERE NOT archived;

    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        message BLOB NOT NULL
    );
    CREATE INDEX outbox_by_session ON outbox (channel, user, task, id);

    CREATE TABLE consoles (
        user TEXT NOT NULL,
        task TEXT NOT NULL,
        fields TEXT NOT NULL,
        reset_after INTEGER,
        PRIMARY KEY (user, task)
    );
    CREATE TABLE tokens (
        id TEXT PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        user TEXT NOT NULL,
        admin INTEGER NOT NULL,
        created_at REAL NOT NULL
    );
    """,
)


def migrate(connection: sqlite3.Connection, migrations: Sequence[str] = MIGRATIONS) -> None:
    """Apply what is missing, each migration whole or not at all."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(migrations):
        raise StateError(
            f"it has format {version}, but this trainhub knows only up to {len(migrations)}; upgrade it"
        )
    for number, script in enumerate(migrations[version:], version + 1):
        try:
            connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;")
        except sqlite3.Error:
            connection.rollback()
            raise
