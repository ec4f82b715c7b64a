"""Notices that are committed with their state change, and removed once delivered."""

from pydantic import TypeAdapter

from hub.model.job import SessionKey
from hub.model.notices import Notice
from hub.store.database import Connection

_NOTICE = TypeAdapter(Notice)


def add(db: Connection, channel: str, key: SessionKey, notice: Notice) -> None:
    db.execute(
        "INSERT INTO outbox (channel, user, task, notice) VALUES (?, ?, ?, ?)",
        (channel, key.user, key.task, _NOTICE.dump_json(notice).decode()),
    )


def oldest(db: Connection, channel: str, key: SessionKey) -> tuple[int, Notice] | None:
    row = db.execute(
        "SELECT id, notice FROM outbox WHERE channel = ? AND user = ? AND task = ? ORDER BY id LIMIT 1",
        (channel, key.user, key.task),
    ).fetchone()
    return (row[0], _NOTICE.validate_json(row[1])) if row else None


def remove(db: Connection, notice_id: int) -> None:
    db.execute("DELETE FROM outbox WHERE id = ?", (notice_id,))


def sessions_waiting(db: Connection, channel: str) -> list[SessionKey]:
    rows = db.execute(
        "SELECT user, task FROM outbox WHERE channel = ? GROUP BY user, task ORDER BY min(id)", (channel,)
    )
    return [SessionKey(user, task) for user, task in rows]
