"""Copying one rank's log into the state folder, and finding its markers on the way."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from hub.concurrency.retry import Retry
from hub.logs.files import LogFile
from hub.model.errors import describe
from hub.model.markers import OVERLAP, scan
from hub.model.run import Rank, Run
from hub.pool.protocol import LogGone, Pool

logger = logging.getLogger("hub")

# At most this much is scanned again after a restart.
_CHECKPOINT = 2**25
_RESCAN_CHUNK = 2**18


class Capture:
    """Resumes from the length of the hub's copy after any failure, so each byte is written once."""

    def __init__(self, run: Run, rank: int, pool: Pool, log: LogFile, on_news: Callable[[], None]) -> None:
        self._run, self._rank, self._pool, self._log, self._on_news = run, rank, pool, log, on_news
        marks = run.ranks[rank].marks
        self._marks = replace(
            marks, scanned=min(marks.scanned, log.size)
        )  # a power cut may have shortened it
        self._reported = marks
        self._tail = b""
        self._closed = self._last_try = False
        self._gap: str | None = None
        self.output_at: float | None = None

    def applied_to(self, rank: Rank) -> Rank:
        return replace(rank, marks=self._reported, log_closed=self._closed, gap=self._gap)

    def give_up(self) -> None:
        """Close the log with a gap if the next try fails too."""
        self._last_try = True

    async def run(self) -> None:
        retry = Retry(f"reading the log of {self._run.key}, rank {self._rank}", longest=2)
        while not self._closed:
            try:
                await self._rescan()
                await self._copy(retry)
                await self._log.sync()
                self._closed = True
            except Exception as error:
                await asyncio.sleep(retry.failed(error))
        self._report()

    async def _rescan(self) -> None:
        known = self._marks.scanned
        self._tail = await self._log.read(max(0, known - OVERLAP), min(known, OVERLAP))
        while self._marks.scanned < self._log.size:
            self._scan(await self._log.read(self._marks.scanned, _RESCAN_CHUNK))
            await asyncio.sleep(0)

    async def _copy(self, retry: Retry) -> None:
        try:
            async with aclosing(self._pool.follow(self._run, self._rank, self._log.size)) as chunks:
                async for data in chunks:
                    await self._log.append(data)
                    self._scan(data)
                    self.output_at = time.monotonic()
                    retry.succeeded()
        except Exception as error:
            if not self._last_try and not isinstance(error, LogGone):
                raise
            self._gap = describe(error)
            logger.warning(
                "the log of %s, rank %d, may lack its end: %s", self._run.key, self._rank, self._gap
            )

    def _scan(self, data: bytes) -> None:
        window = self._tail + data
        self._marks = scan(self._marks, window, self._marks.scanned - len(self._tail))
        self._tail = window[-OVERLAP:]
        if (
            self._marks.found != self._reported.found
            or self._marks.scanned > self._reported.scanned + _CHECKPOINT
        ):
            self._report()

    def _report(self) -> None:
        self._reported = self._marks
        self._on_news()
