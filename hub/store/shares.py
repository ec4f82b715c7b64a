"""Who may read a session besides its owner."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from hub.model.job import SessionKey
from hub.store.database import Connection

_ID = "SELECT id FROM sessions WHERE user = ? AND task = ? AND NOT deleted"
# Its one parameter is what `as_reader` gives.
SHARED_WITH = "SELECT session_id FROM shares WHERE reader IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class Shares:
    users: Sequence[str]
    teams: Sequence[str]


def as_reader(user: str, teams: Sequence[str]) -> str:
    return json.dumps(_readers(Shares([user], teams)))


def of(db: Connection, key: SessionKey) -> Shares:
    rows = db.execute(
        f"SELECT reader FROM shares WHERE session_id = ({_ID}) ORDER BY 1", (key.user, key.task)
    )
    pairs = [reader.split(":") for (reader,) in rows]
    return Shares(*([name for its_kind, name in pairs if its_kind == kind] for kind in ("user", "team")))


def put(db: Connection, key: SessionKey, shares: Shares) -> bool:
    """False if there is no such session."""
    if row := db.execute(_ID, (key.user, key.task)).fetchone():
        db.execute("DELETE FROM shares WHERE session_id = ?", row)
        db.executemany(
            "INSERT OR IGNORE INTO shares VALUES (?, ?)", [(*row, each) for each in _readers(shares)]
        )
    return row is not None


def includes(db: Connection, key: SessionKey, reader: str) -> bool:
    return db.execute(f"{_ID} AND id IN ({SHARED_WITH})", (key.user, key.task, reader)).fetchone() is not None


def _readers(shares: Shares) -> list[str]:
    return [*(f"user:{name}" for name in shares.users), *(f"team:{name}" for name in shares.teams)]
