"""What a session's classic consoles have said so far."""

import json
from collections.abc import Mapping
from typing import Any

from hub.model.job import SessionKey
from hub.store.database import Connection


def fields(db: Connection, key: SessionKey) -> dict[str, Any]:
    row = db.execute(
        "SELECT fields FROM consoles WHERE user = ? AND task = ?", (key.user, key.task)
    ).fetchone()
    return json.loads(row[0]) if row else {}


def lay_over(db: Connection, key: SessionKey, newer: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**fields(db, key), **newer}
    db.execute(
        """INSERT INTO consoles (user, task, fields) VALUES (?, ?, ?)
           ON CONFLICT (user, task) DO UPDATE SET fields = excluded.fields""",
        (key.user, key.task, json.dumps(merged)),
    )
    return merged


def forget(db: Connection, key: SessionKey) -> None:
    db.execute("DELETE FROM consoles WHERE user = ? AND task = ?", (key.user, key.task))


def reset_after(db: Connection, key: SessionKey) -> int | None:
    """The number of the session's latest run when it was last reset; 0 if it had none."""
    row = db.execute(
        "SELECT reset_after FROM consoles WHERE user = ? AND task = ?", (key.user, key.task)
    ).fetchone()
    return row[0] if row else None


def reset(db: Connection, key: SessionKey, after: int) -> None:
    db.execute(
        """INSERT INTO consoles (user, task, fields, reset_after) VALUES (?, ?, '{}', ?)
           ON CONFLICT (user, task) DO UPDATE SET reset_after = excluded.reset_after""",
        (key.user, key.task, after),
    )
