"""Tokens, of which only a digest is kept. They are long and random, so a fast hash is enough."""

import hashlib
import secrets

from hub.store.database import Connection


def add(db: Connection, token: str, user: str, admin: bool, now: float) -> None:
    db.execute(
        "INSERT INTO tokens (id, digest, user, admin, created_at) VALUES (?, ?, ?, ?, ?)",
        (secrets.token_hex(8), _digest(token), user, admin, now),
    )


def holder(db: Connection, token: str) -> tuple[str, bool] | None:
    """The user whom the token names, and whether they are an administrator."""
    row = db.execute("SELECT user, admin FROM tokens WHERE digest = ?", (_digest(token),)).fetchone()
    return (row[0], bool(row[1])) if row else None


def any_exist(db: Connection) -> bool:
    return db.execute("SELECT 1 FROM tokens").fetchone() is not None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
