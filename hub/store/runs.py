"""The sessions and runs tables."""

from pydantic import TypeAdapter

from hub.model.job import SessionKey
from hub.model.run import Run
from hub.store.database import Connection

_RECORD = TypeAdapter(Run)


def save(db: Connection, run: Run) -> None:
    db.execute(
        "INSERT INTO sessions (id, user, task) VALUES (?, ?, ?) ON CONFLICT (id) DO NOTHING",
        (run.session_id, run.key.user, run.key.task),
    )
    if run.placed:
        db.execute(
            "UPDATE sessions SET pool = ?1 WHERE id = ?2 AND pool IS NOT ?1", (run.job.pool, run.session_id)
        )
    db.execute(
        """INSERT INTO runs (id, session_id, number, state, settled, record) VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (id) DO UPDATE
           SET state = excluded.state, settled = excluded.settled, record = excluded.record""",
        (run.id, run.session_id, run.number, run.state, run.settled, _RECORD.dump_json(run).decode()),
    )
    if run.ended and not run.placed:  # it has no logs
        mark_archived(db, run.id)


def find(db: Connection, key: SessionKey, number: int | None = None) -> Run | None:
    """The session's run of that number, or its latest."""
    row = db.execute(
        """SELECT record FROM runs JOIN sessions ON sessions.id = session_id
           WHERE user = ?1 AND task = ?2 AND (?3 IS NULL OR number = ?3) ORDER BY number DESC LIMIT 1""",
        (key.user, key.task, number),
    ).fetchone()
    return _RECORD.validate_json(row[0]) if row else None


def volume_pool(db: Connection, key: SessionKey) -> str | None:
    row = db.execute("SELECT pool FROM sessions WHERE user = ? AND task = ?", (key.user, key.task)).fetchone()
    return row[0] if row else None


def unsettled(db: Connection) -> list[Run]:
    rows = db.execute("SELECT record FROM runs WHERE NOT settled ORDER BY arrival")
    return [_RECORD.validate_json(record) for (record,) in rows]


def unarchived(db: Connection) -> list[Run]:
    rows = db.execute("SELECT record FROM runs WHERE NOT archived AND state != 'queued' ORDER BY arrival")
    return [_RECORD.validate_json(record) for (record,) in rows]


def mark_archived(db: Connection, run_id: str) -> None:
    db.execute("UPDATE runs SET archived = 1 WHERE id = ?", (run_id,))
