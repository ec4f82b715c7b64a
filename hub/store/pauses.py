"""The pools in which an administrator has paused admission."""

from collections.abc import Iterable

from hub.store.database import Connection


def every(db: Connection) -> dict[str, str]:
    return dict(db.execute("SELECT pool, reason FROM pauses"))


def add(db: Connection, pools: Iterable[str], reason: str) -> None:
    db.executemany("REPLACE INTO pauses (pool, reason) VALUES (?, ?)", [(pool, reason) for pool in pools])


def remove(db: Connection, pools: Iterable[str]) -> None:
    db.executemany("DELETE FROM pauses WHERE pool = ?", [(pool,) for pool in pools])
