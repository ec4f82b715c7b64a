"""Log files: one writer appends, and any number of readers follow, each from its own offset."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary, finalize

from hub.concurrency.signal import Signal
from hub.logs.arrivals import Arrivals
from hub.logs.disk import read_at, remove_tree, sync_folder, write_private

_CHUNK = 2**18
END_BYTES = 2**16


class LogFile:
    """A rank's raw bytes. `size` is also the position from which its capture resumes."""

    def __init__(self, path: Path, on_append: Callable[[int], None] = lambda _: None) -> None:
        self.path, self._on_append = path, on_append
        self.grown = Signal()
        self.arrivals = Arrivals(path.with_suffix(".times"))
        self._fd: int | None = None
        try:
            self.size = path.stat().st_size
        except FileNotFoundError:
            self.size = 0

    async def append(self, data: bytes) -> None:
        await asyncio.to_thread(self._write, self._descriptor(create=True), data, self.size)
        self.size += len(data)
        self._on_append(len(data))
        self.grown.fire()

    async def read(self, offset: int, limit: int) -> bytes:
        """Up to `limit` bytes from `offset`; fewer only where the log ends."""
        end = min(offset + limit, self.size)
        data = b""
        while offset + len(data) < end:
            more = await read_at(self._descriptor(), offset + len(data), end - offset - len(data))
            if not more:
                raise OSError(f"{self.path} was cut short by something other than the hub")
            data += more
        return data

    async def chunks(self, start: int, end: int) -> AsyncGenerator[bytes]:
        for offset in range(start, end, _CHUNK):
            yield await self.read(offset, min(_CHUNK, end - offset))
            await asyncio.sleep(0)  # a cached read does not wait, and a fast reader would hold the loop

    async def end(self) -> bytes:
        """The last END_BYTES that the rank wrote, also where the log itself was cut off at its limit."""
        with suppress(FileNotFoundError):
            return await asyncio.to_thread(self.path.with_suffix(".end").read_bytes)
        return await self.read(max(0, self.size - END_BYTES), END_BYTES)

    async def keep_end(self, data: bytes) -> None:
        await asyncio.to_thread(write_private, self.path.with_suffix(".end"), data)

    async def sync(self) -> None:
        await asyncio.to_thread(self._sync, self._descriptor(create=True))

    def _descriptor(self, create: bool = False) -> int:
        # Opened late, so that the viewers of thousands of queued runs hold no files.
        if self._fd is None:
            if create:
                self.path.parent.mkdir(exist_ok=True)
            self._fd = os.open(self.path, os.O_RDWR | (os.O_CREAT if create else 0), 0o600)
            finalize(self, os.close, self._fd)
        return self._fd

    def _write(self, fd: int, data: bytes, offset: int) -> None:
        # By position, so that repeating a write that failed half-way doubles nothing.
        written = 0
        while written < len(data):
            written += os.pwrite(fd, memoryview(data)[written:], offset + written)
        self.arrivals.note(offset, time.time())

    def _sync(self, fd: int) -> None:
        os.fsync(fd)
        sync_folder(self.path.parent)
        sync_folder(self.path.parent.parent)


class LogFolder:
    """Hands everyone the same LogFile for a rank, for as long as anyone holds it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder, self.written = folder, 0
        self._open: WeakValueDictionary[tuple[str, int], LogFile] = WeakValueDictionary()

    def get(self, run_id: str, rank: int) -> LogFile:
        log = self._open.get((run_id, rank))
        if log is None:
            log = self._open[run_id, rank] = LogFile(self._folder / run_id / f"{rank}.log", self._count)
        return log

    async def remove(self, run_id: str) -> None:
        await asyncio.to_thread(remove_tree, self._folder / run_id)

    def _count(self, written: int) -> None:
        self.written += written
