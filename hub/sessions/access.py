"""Who is asking, and what they may do."""

import asyncio
import os
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from hub.logs.files import sync_folder
from hub.model.errors import Refused
from hub.model.job import SessionKey
from hub.settings.pools import LocalPoolSettings, PoolSettings
from hub.store import tokens
from hub.store.database import Database

ADMIN_TOKEN_FILE = "admin.token"


@dataclass(frozen=True, slots=True)
class Caller:
    """`privileged` is an administrator, or a classic console at a trusted address, which has no `user`."""

    user: str | None
    privileged: bool
    on_loopback: bool

    def may_act_on(self, key: SessionKey) -> bool:
        return self.privileged or self.user == key.user


def check_may_use(caller: Caller, name: str, pool: PoolSettings) -> None:
    if (
        isinstance(pool, LocalPoolSettings)
        and not pool.shared
        and not (caller.privileged and caller.on_loopback)
    ):
        raise Refused(
            f"the pool {name} runs commands as the hub's own user, so only administrators and trusted"
            f" consoles on the hub's machine may use it, unless pools.{name}.shared is true"
        )


async def caller_with_token(db: Database, token: str, on_loopback: bool) -> Caller | None:
    holder = await db.read(tokens.holder, token)
    return Caller(*holder, on_loopback) if holder else None


async def ensure_admin_token(db: Database, state: Path) -> None:
    """The file is written before the token counts, so a crash cannot leave a hub that nobody can enter."""
    if not await db.read(tokens.any_exist):
        token = "thb_" + secrets.token_urlsafe(32)
        await asyncio.to_thread(_write_private, state / ADMIN_TOKEN_FILE, token + "\n")
        await db.write(tokens.add, token, "admin", True, time.time())


def _write_private(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)
