"""Keeps each rank's log growing on the FTP server. The server's own file size is the only position."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from hub.concurrency.retry import Retry
from hub.concurrency.subject import subject
from hub.concurrency.together import heed_cancellation, together
from hub.concurrency.workqueue import WorkQueue
from hub.delivery.ftp import FtpConnection, tls_context
from hub.logs.files import LogFile, LogFolder
from hub.model.errors import Unavailable
from hub.model.run import Run
from hub.settings.delivery import FtpSettings, FtpUrl
from hub.store import runs
from hub.store.database import Database

_GATHER_SECONDS = 0.25
_TURN = 2**25  # a large backlog takes turns with the live logs
_IDLE_SECONDS = 20.0  # servers drop idle connections


def archive_path(run: Run, rank: int) -> str:
    user, task, stamp = run.key.user, run.key.task, datetime.fromtimestamp(run.stamp, UTC)
    which = "" if rank == run.job.lead else f".rank{rank}"
    return f"user/{user}/{task}/log/{user}_{task}_{stamp:%Y%m%d%H%M%S}_log{which}.txt"


@dataclass(slots=True)
class _Pending:
    run: Run
    unfinished: set[int]
    listening: ExitStack = field(default_factory=ExitStack)
    logs: list[LogFile] = field(default_factory=list)  # held while they grow, or their signals would go


class Archive:
    def __init__(self, url: FtpUrl, settings: FtpSettings, db: Database, logs: LogFolder) -> None:
        self._url, self._db, self._logs = url, db, logs
        self._tls = tls_context(settings)
        self._work = WorkQueue("archiving", self._upload, settings.connections)
        self._pending: dict[str, _Pending] = {}
        self._idle: list[tuple[FtpConnection, float]] = []
        self._connecting = asyncio.Lock()
        self._retry = Retry("the FTP archive", longest=2)

    def resume(self, unarchived: Iterable[Run]) -> None:
        for run in unarchived:
            self.on_run_changed(None, run)

    def on_run_changed(self, old: Run | None, new: Run) -> None:
        if not new.placed or (old and old.placed and old.ended == new.ended):
            return
        ranks = range(len(new.ranks))
        if earlier := self._pending.get(new.id):
            earlier.listening.close()
        pending = self._pending[new.id] = _Pending(new, set(ranks))
        for rank in ranks:
            self._work.add((new.id, rank))
            if not new.ended:
                pending.logs.append(self._logs.get(new.id, rank))
                soon = partial(self._on_growth, (new.id, rank))
                pending.listening.enter_context(pending.logs[-1].grown.heard_by(soon))

    async def serve(self) -> None:
        try:
            await self._work.run()
        finally:
            await self._close_idle()

    def _on_growth(self, key: tuple[str, int]) -> None:
        if not self._work.is_failing(key):
            self._work.add_after(key, _GATHER_SECONDS)

    async def _upload(self, key: tuple[str, int]) -> None:
        run_id, rank = key
        pending = self._pending.get(run_id)
        if pending is None or rank not in pending.unfinished:
            return
        run, log = pending.run, self._logs.get(run_id, rank)
        subject.set(run.identity)
        if log.size or run.ended:
            async with self._connection() as ftp:
                caught_up = await self._extend(ftp, run, rank, log)
            if not caught_up:
                self._work.add(key)
            elif run.ended:
                await self._note_finished(pending, rank)

    async def _extend(self, ftp: FtpConnection, run: Run, rank: int, log: LogFile) -> bool:
        """One turn. For an ended run, true only when the server's size says that it holds everything."""
        path = self._url.path_of(archive_path(run, rank))
        there, size = await ftp.size(path), log.size
        if there is None:
            await ftp.make_folders(path)
        # After a power cut or a restore the hub's copy is behind, and with a gap it stays so.
        elif there == size or (there > size and (not run.ended or run.ranks[rank].gap)):
            return True
        start = there if there is not None and there < size else 0
        end = min(size, start + _TURN)
        await ftp.upload(path, start, log.chunks(start, end))
        if run.ended and (kept := await ftp.size(path)) != end:
            raise Unavailable(f"the server holds {kept} bytes of {path}, not the {end} that it accepted")
        return end == size

    async def _note_finished(self, pending: _Pending, rank: int) -> None:
        pending.unfinished.discard(rank)
        if not pending.unfinished:
            try:
                await self._db.write(runs.mark_archived, pending.run.id)
            except Exception:
                pending.unfinished.add(rank)
                raise
            del self._pending[pending.run.id]

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[FtpConnection]:
        if self._idle and time.monotonic() - self._idle[-1][1] > _IDLE_SECONDS:
            await self._close_idle()
        ftp = self._idle.pop()[0] if self._idle else await self._connect()
        try:
            yield ftp
        except BaseException as error:
            ftp.close()
            if isinstance(error, OSError):  # the others have probably broken too
                await self._close_idle()
            raise
        self._idle.append((ftp, time.monotonic()))

    async def _connect(self) -> FtpConnection:
        """Waits out an outage. One attempt at a time, however many logs are waiting."""
        async with self._connecting:
            while not self._idle:
                try:
                    ftp = await FtpConnection.open(self._url, self._tls)
                except Unavailable as error:
                    heed_cancellation()
                    await asyncio.sleep(self._retry.failed(error))
                else:
                    self._retry.succeeded()
                    return ftp
            return self._idle.pop()[0]

    async def _close_idle(self) -> None:
        idle, self._idle = self._idle, []
        await together(ftp.quit() for ftp, _ in idle)
