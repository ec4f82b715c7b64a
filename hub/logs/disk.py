"""File operations that the standard library lacks."""

import asyncio
import ctypes
import mmap
import os
import shutil
from contextlib import suppress
from pathlib import Path

_PUNCH_HOLE_AND_KEEP_SIZE = 3
_SCRATCH = memoryview(mmap.mmap(-1, 2**20, mmap.MAP_PRIVATE))  # only the event loop uses it


async def read_at(fd: int, offset: int, length: int) -> bytes:
    """Up to `length` bytes: at once if the kernel has them cached, otherwise through a thread."""
    with suppress(OSError):
        if count := os.preadv(fd, [_SCRATCH[:length]], offset, os.RWF_NOWAIT):
            return bytes(_SCRATCH[:count])
    return await asyncio.to_thread(os.pread, fd, length, offset)


def punch_hole(path: Path, start: int, end: int) -> None:
    """Give those bytes' room back, if the file system can. They then read as zeros."""
    with suppress(FileNotFoundError), path.open("r+b") as file:
        stretch = ctypes.c_int64(start), ctypes.c_int64(end - start)
        ctypes.CDLL(None).fallocate(file.fileno(), _PUNCH_HOLE_AND_KEEP_SIZE, *stretch)


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def remove_tree(folder: Path) -> None:
    """Also where a job has made its folders read-only. It follows no link."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for child in (Path(parent, name) for name in names):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(folder)


def write_private(path: Path, data: bytes) -> None:
    """Whole or not at all, durable, and readable only by this user."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.rename(path)
    sync_folder(path.parent)
