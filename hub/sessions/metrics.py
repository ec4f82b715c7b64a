"""A run's curves and progress. Its lead's log is read only when someone asks, and each byte only once."""

import asyncio
import time
from dataclasses import dataclass, field

from hub.logs.files import LogFile, LogFolder
from hub.metrics.clock import Counter
from hub.metrics.reader import Reader
from hub.metrics.series import Series
from hub.model.run import Run

MOST_READERS = 32
_CATCH_UP_SECONDS = 1.0
_TURN_SECONDS = 0.0005
_READ = 2**16
_SLICE = 2**9


@dataclass(frozen=True, slots=True)
class Progress:
    label: str
    done: int
    total: int
    seconds_left: float | None


@dataclass(frozen=True, slots=True)
class Report:
    run: int
    complete: bool  # if not, asking again reads on
    series: list[Series]
    progress: Progress | None
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class _Kept:
    reader: Reader = field(default_factory=Reader)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Metrics:
    def __init__(self, logs: LogFolder) -> None:
        self._logs = logs
        self._kept: dict[str, _Kept] = {}  # the last one used comes last
        # Held across a pause, so that a round of the event loop has one turn however many runs are read.
        self._turn = asyncio.Lock()

    async def of(self, run: Run, points: int) -> Report:
        deadline, log = time.monotonic() + _CATCH_UP_SECONDS, self._logs.get(run.id, run.job.lead)
        nothing = Report(run.number, True, [], None, [])
        if run.logs_removed or not log.size:
            self._kept.pop(run.id, None)
            return nothing
        kept = self._keep(run.id)
        async with kept.lock:
            reader, end = kept.reader, log.size
            try:
                await self._catch_up(reader, log, end, deadline)
            except FileNotFoundError:  # removed just now
                return nothing
            complete = reader.position >= end
            if complete and run.ended:
                reader.finish()
            series = []
            for track in reader.tracks():
                async with self._turn:
                    series.append(track.series(points))
                    await asyncio.sleep(0)
            warnings = [text for track in reader.tracks() if (text := track.warning())]
            progress = await _progress(reader.progress(), log, live=complete and not run.ended)
            return Report(run.number, complete, series, progress, warnings)

    def _keep(self, run_id: str) -> _Kept:
        kept = self._kept[run_id] = self._kept.pop(run_id) if run_id in self._kept else _Kept()
        if len(self._kept) > MOST_READERS:
            del self._kept[next(iter(self._kept))]
        return kept

    async def _catch_up(self, reader: Reader, log: LogFile, end: int, deadline: float) -> None:
        """The reader keeps its own position, so being cancelled at any pause loses nothing."""
        while reader.position < end and time.monotonic() < deadline:
            start = reader.position
            data = await log.read(start, min(_READ, end - start))
            while reader.position < start + len(data) and time.monotonic() < deadline:
                async with self._turn:
                    _feed_for_a_turn(reader, data, start)
                    await asyncio.sleep(0)


def _feed_for_a_turn(reader: Reader, data: bytes, start: int) -> None:
    until = time.monotonic() + _TURN_SECONDS
    for at in range(reader.position - start, len(data), _SLICE):
        reader.feed(data[at : at + _SLICE])
        if time.monotonic() >= until:
            break


async def _progress(counter: Counter | None, log: LogFile, *, live: bool) -> Progress | None:
    if counter is None or counter.total is None:
        return None
    left = None
    if counter.done >= counter.total:
        left = 0.0
    elif live:
        left = counter.seconds_left
        if left is None:
            left = await _estimate(counter, counter.total - counter.done, log)
    return Progress(counter.label, int(min(counter.done, counter.total)), int(counter.total), left)


async def _estimate(counter: Counter, remaining: float, log: LogFile) -> float | None:
    """At the pace at which its counts have reached the hub."""
    first, latest = counter.first, counter.latest
    began, reached = await log.arrivals.find(first.offset), await log.arrivals.find(latest.offset)
    if began is None or reached is None or reached.at <= began.at or latest.done <= first.done:
        return None
    return round(remaining * (reached.at - began.at) / (latest.done - first.done), 1)
