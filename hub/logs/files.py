"""Log files: one writer appends, and any number of readers follow, each from its own offset."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary, finalize

from hub.concurrency.signal import Signal


async def read_at(fd: int, offset: int, length: int) -> bytes:
    """Up to `length` bytes: at once if the kernel has them cached, otherwise through a thread."""
    buffer = bytearray(length)
    with suppress(OSError):
        if count := os.preadv(fd, [buffer], offset, os.RWF_NOWAIT):
            return bytes(memoryview(buffer)[:count])
    return await asyncio.to_thread(os.pread, fd, length, offset)


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


class LogFile:
    """A rank's raw bytes. `size` is also the position from which its capture resumes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.grown = Signal()
        self._fd: int | None = None
        try:
            self.size = path.stat().st_size
        except FileNotFoundError:
            self.size = 0

    async def append(self, data: bytes) -> None:
        await asyncio.to_thread(self._write, self._descriptor(), data, self.size)
        self.size += len(data)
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

    async def sync(self) -> None:
        await asyncio.to_thread(self._sync, self._descriptor())

    def _descriptor(self) -> int:
        # Opened late, so that the viewers of thousands of queued runs hold no files.
        if self._fd is None:
            self.path.parent.mkdir(exist_ok=True)
            self._fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
            finalize(self, os.close, self._fd)
        return self._fd

    def _write(self, fd: int, data: bytes, offset: int) -> None:
        # By position, so that repeating a write that failed half-way doubles nothing.
        written = 0
        while written < len(data):
            written += os.pwrite(fd, memoryview(data)[written:], offset + written)

    def _sync(self, fd: int) -> None:
        os.fsync(fd)
        sync_folder(self.path.parent)
        sync_folder(self.path.parent.parent)


class LogFolder:
    """Hands everyone the same LogFile for a rank, for as long as anyone holds it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder = folder
        self._open: WeakValueDictionary[tuple[str, int], LogFile] = WeakValueDictionary()

    def get(self, run_id: str, rank: int) -> LogFile:
        log = self._open.get((run_id, rank))
        if log is None:
            log = self._open[run_id, rank] = LogFile(self._folder / run_id / f"{rank}.log")
        return log
