"""Removes old logs and volumes, where the site has asked for that."""

import asyncio
import logging
import time
from collections.abc import Mapping
from functools import partial
from typing import NoReturn

from hub.concurrency.retry import Retry
from hub.logs.files import LogFolder
from hub.model.run import Run
from hub.model.units import show_duration
from hub.pool.protocol import Pool
from hub.sessions.ledger import Ledger
from hub.settings.root import Settings
from hub.store import expiry
from hub.store.database import Database

logger = logging.getLogger("hub")

_LONGEST_INTERVAL = 600.0


class Retention:
    def __init__(
        self, settings: Settings, db: Database, ledger: Ledger, pools: Mapping[str, Pool], logs: LogFolder
    ) -> None:
        self._ages, self._archiving = settings.retention, bool(settings.ftp.url)
        self._db, self._ledger, self._pools, self._logs = db, ledger, pools, logs

    async def serve(self) -> NoReturn:
        retry = Retry("removing old logs and volumes", longest=60)
        interval = min(age for age in (self._ages.logs, self._ages.volumes, _LONGEST_INTERVAL) if age)
        while True:
            try:
                await self._remove_logs()
                await self._remove_volumes()
            except Exception as error:
                await asyncio.sleep(retry.failed(error))
            else:
                retry.succeeded()
                await asyncio.sleep(max(1.0, interval / 2))

    async def _remove_logs(self) -> None:
        if not (age := self._ages.logs):
            return
        why = f"it was removed after {show_duration(age)} (retention.logs)"
        why += ", and is in the FTP archive" if self._archiving else ""
        while old := await self._db.read(expiry.old_logs, time.time() - age, self._archiving):
            for run_id in old:
                await self._db.write(expiry.give_up_logs, run_id, why)
                await self._logs.remove(run_id)
                await self._db.write(expiry.note_logs_removed, run_id)

    async def _remove_volumes(self) -> None:
        if not (age := self._ages.volumes):
            return
        for name, pool in self._pools.items():
            while not pool.problem() and (old := await self._unused_volumes(name, age)):
                for latest in old:
                    await self._ledger.while_latest(latest, partial(self._remove_volume, pool, latest))

    async def _unused_volumes(self, pool: str, age: float) -> list[Run]:
        old = await self._db.read(expiry.old_volumes, pool, time.time() - age)
        wanted = {run.job.base_session for run in self._ledger.runs.values()}
        return [latest for latest in old if latest.session_id not in wanted]

    async def _remove_volume(self, pool: Pool, latest: Run) -> None:
        await pool.remove_volume(latest.session_id)
        await self._db.write(expiry.note_volume_removed, latest)
        logger.info(
            "removed the volume of %s (retention.volumes)", latest.key, extra={"about": latest.identity}
        )
