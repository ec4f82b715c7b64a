"""Users' secrets. A value goes in, and comes out only to a rank that is being launched."""

import time
from collections.abc import Iterable
from contextlib import suppress

from hub.model.errors import NotFound, Refused, TooMany
from hub.store import sealed
from hub.store.database import Database
from hub.store.sealed import Seal

_MOST_PER_USER = 200


class Vault:
    def __init__(self, db: Database, seal: Seal) -> None:
        self._db, self._seal = db, seal

    async def names(self, user: str) -> dict[str, float]:
        return await self._db.read(sealed.secret_names, user)

    async def put(self, user: str, name: str, value: str) -> None:
        if len((await self.names(user)).keys() - {name}) >= _MOST_PER_USER:
            raise TooMany(f"a user may have {_MOST_PER_USER} secrets; remove one first")
        await self._db.write(
            sealed.put_secret, user, name, self._seal.close(value, _label(user, name)), time.time()
        )

    async def remove(self, user: str, name: str) -> None:
        if not await self._db.write(sealed.remove_secret, user, name):
            raise NotFound(f"user {user} has no secret named {name}")

    async def reveal(self, user: str, names: Iterable[str]) -> dict[str, str]:
        values = {}
        for name in names:
            if (stored := await self._db.read(sealed.secret, user, name)) is None:
                raise Refused(
                    f"secrets: user {user} has none named {name}; store it with `trainhub secret set {name}`"
                )
            values[name] = self._seal.open(stored, _label(user, name))
        return values

    async def masked(self, text: str, user: str, names: Iterable[str]) -> str:
        """For a piece of a log that is shown outside the log."""
        for name in names:
            with suppress(Refused):
                for line in filter(str.strip, (await self.reveal(user, [name]))[name].splitlines()):
                    text = text.replace(line.strip(), "***")
        return text


def _label(user: str, name: str) -> str:
    return f"secret {name} of user {user}"
