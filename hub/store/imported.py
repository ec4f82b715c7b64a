"""Other people's Slurm jobs, how far their import has come, and the periods that it has missed."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import TypeAdapter

from hub.model.usage import ImportedJob, Period
from hub.store import usage
from hub.store.database import Connection
from hub.store.paging import Paged, cut

_RECORD = TypeAdapter(ImportedJob)


def merge(
    db: Connection, jobs: Iterable[ImportedJob], merged: Callable[[ImportedJob, ImportedJob], ImportedJob]
) -> None:
    """`merged` is given the stored record and the new one."""
    for job in jobs:
        old = next(iter(_select(db, "id = ?", job.id)), None)
        if (new := merged(old, job) if old else job) != old:
            db.execute(
                """INSERT INTO imported (id, pool, user, running, record) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (id) DO UPDATE SET user = ?3, running = ?4, record = ?5""",
                (new.id, new.pool, new.user, new.outcome is None, _RECORD.dump_json(new).decode()),
            )
            usage.put(db, new.use)


def running(db: Connection, pool: str) -> list[ImportedJob]:
    return _select(db, "running AND pool = ?", pool)


def page(db: Connection, user: str | None, before: int | None, limit: int) -> Paged[ImportedJob]:
    sql = f"""SELECT arrival, record FROM imported
              WHERE arrival < coalesce(?1, 1e18) {"AND user = ?2" if user else ""}
              ORDER BY arrival DESC LIMIT ?3"""
    rows, more = cut(db.execute(sql, (before, user, limit + 1)), limit)
    return [_RECORD.validate_json(record) for _, record in rows], more


def history_until(db: Connection, pool: str) -> float | None:
    row = db.execute("SELECT history_until FROM syncs WHERE pool = ?", (pool,)).fetchone()
    return row[0] if row else None


def note_listing(db: Connection, pool: str, at: float, reaches_back: float) -> bool:
    """Whether jobs may have come and been forgotten since the last one."""
    row = db.execute("SELECT listed_at FROM syncs WHERE pool = ?", (pool,)).fetchone()
    if gap := bool(row) and row[0] < at - reaches_back:
        db.execute("INSERT INTO missed VALUES (?, ?, ?)", (pool, row[0], at - reaches_back))
    db.execute("INSERT INTO syncs VALUES (?1, ?2, NULL) ON CONFLICT DO UPDATE SET listed_at = ?2", (pool, at))
    return gap


def note_history(db: Connection, pool: str, read: Period) -> None:
    db.execute("UPDATE syncs SET history_until = ? WHERE pool = ?", (read.until, pool))
    within = "pool = ?1 AND since >= ?2 AND since < ?3"
    db.execute(f"UPDATE missed SET since = ?3 WHERE {within}", (pool, read.since, read.until))
    db.execute("DELETE FROM missed WHERE since >= until")


def missed(db: Connection, period: Period) -> list[Period]:
    """Each is named by its pool."""
    sql = "SELECT since, until, pool FROM missed WHERE until > ? AND since < ? ORDER BY since"
    return [Period(*row) for row in db.execute(sql, (period.since, period.until))]


def _select(db: Connection, condition: str, *arguments: Any) -> list[ImportedJob]:
    rows = db.execute(f"SELECT record FROM imported WHERE {condition}", arguments)
    return [_RECORD.validate_json(record) for (record,) in rows]
