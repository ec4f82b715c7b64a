"""The audit trail. Rows are only ever added."""

import time
from collections.abc import Mapping

from hub.model.deed import Deed
from hub.store.database import Connection


def add(db: Connection, deed: Deed) -> None:
    who, what = (deed.actor, deed.token_id, deed.address), (deed.user, deed.task, deed.run, deed.detail)
    db.execute(
        "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (time.time(), deed.action, *who, *what)
    )


def page(
    db: Connection, equal: Mapping[str, str], before: int | None, limit: int
) -> tuple[list[tuple[float, Deed]], int | None]:
    """Newest first, and the next page's `before`. The keys of `equal` are columns, never a user's text."""
    conditions = "".join(f" AND {column} = ?" for column in equal)
    sql = f"SELECT * FROM audit WHERE id < coalesce(?, 1e18){conditions} ORDER BY id DESC LIMIT ?"
    rows = db.execute(sql, (before, *equal.values(), limit + 1)).fetchall()
    return [(at, Deed(*rest)) for _, at, *rest in rows[:limit]], rows[limit - 1][0] if rows[limit:] else None
