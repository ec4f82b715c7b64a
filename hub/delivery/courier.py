"""Empties one channel of the outbox: at least once, and one notice at a time per session."""

from typing import Protocol

from hub.concurrency.workqueue import WorkQueue
from hub.model.job import SessionKey
from hub.model.notices import Notice, notices_between
from hub.model.run import Run
from hub.store import outbox
from hub.store.database import Database

_WORKERS = 8


class Channel(Protocol):
    name: str

    def wants(self, key: SessionKey) -> bool: ...

    async def deliver(self, key: SessionKey, notice: Notice) -> None:
        """Returns only when the notice has arrived."""


class Courier:
    def __init__(self, channel: Channel, db: Database) -> None:
        self._channel, self._db = channel, db
        self._work = WorkQueue(f"{channel.name} notices of", self._deliver_all, _WORKERS)

    def on_run_changed(self, old: Run | None, new: Run) -> None:
        if notices_between(old, new):
            self._work.add(new.key)

    async def serve(self) -> None:
        for key in await self._db.read(outbox.sessions_waiting, self._channel.name):
            self._work.add(key)
        await self._work.run()

    async def _deliver_all(self, key: SessionKey) -> None:
        while waiting := await self._db.read(outbox.oldest, self._channel.name, key):
            await self._channel.deliver(key, waiting[1])
            await self._db.write(outbox.remove, waiting[0])
