"""Listing and reading a session's volume, through volume.sh."""

import asyncio
import os
import shlex
import stat
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hub.model.errors import Forbidden, NotFound, Refused, Unavailable, WrongState
from hub.model.run import Run
from hub.pool.channels import call
from hub.pool.protocol import Pool

_SCRIPT = "\n".join(
    line
    for line in Path(__file__).with_name("volume.sh").read_text().splitlines()
    if not line.startswith("#")
)
_NO_SUCH_PATH, _CHANGED = 3, 4
_MOST_ENTRIES = 50_000
_LONGEST_LISTING = 2**24
_SILENCE = 120.0


@dataclass(frozen=True, slots=True)
class Entry:
    """For a link, the facts are its target's. Both paths are relative."""

    name: str  # to what was listed, which itself has ""
    real: str  # to the volume, with no link in it
    is_link: bool
    mode: int
    size: int
    mtime: str  # as exact as the volume has it
    inode: int
    sample: str

    @property
    def modified(self) -> int:
        return int(float(self.mtime))

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.mode)


@dataclass(frozen=True, slots=True)
class Slice:
    file: Entry
    start: int
    length: int


async def list_volume(pool: Pool, run: Run, path: str, *, deep: bool) -> list[Entry]:
    """What the path names, and then the files and folders in it, by name."""
    if "\0" in path or ".." in path.split("/") or len(path) > 4096:
        raise Refused("the path should lie within the volume, with no .. in it")
    try:
        opening = pool.execute_on_volume(run, _SCRIPT, "list", path, "4096" if deep else "1")
        listing, result = await call(
            opening, seconds=_SILENCE, most=_LONGEST_LISTING, what=f"the list of /{path}"
        )
    except TimeoutError:
        raise Unavailable("the volume did not answer in time") from None
    if result.code == _NO_SUCH_PATH:
        raise NotFound(f"the volume of {run.key} has no /{path}")
    if "Permission denied" in result.complaint:
        raise Forbidden(f"not all of /{path} can be read: {result.complaint.splitlines()[-1]}")
    if result.code or not listing:
        raise Unavailable(f"cannot list the volume: {result.complaint}")
    if listing.count(b"//\n") > _MOST_ENTRIES:
        raise Refused(f"/{path} holds more than {_MOST_ENTRIES} files and folders; take it in parts")
    entries = await asyncio.to_thread(_entries_in, listing)
    if not entries or entries[0].name:
        raise NotFound(f"/{path} is neither a file nor a folder")
    return entries


async def read_volume(pool: Pool, run: Run, slices: Sequence[Slice]) -> AsyncGenerator[bytes]:
    """Their bytes, one after the other. The last come only if no file has changed since it was listed."""
    lines = (
        shlex.join(map(str, ["send", s.start, s.length, f.inode, f.mtime, f.size, f.sample, f.real])) + "\n"
        for s in slices
        for f in [s.file]
    )
    orders, left, last = os.fsencode("".join(lines)), sum(each.length for each in slices), b""
    async with pool.execute_on_volume(run, _SCRIPT, "send", str(len(orders))) as channel:
        await channel.write(orders)
        while True:
            async with asyncio.timeout(_SILENCE):
                data = await channel.read()
            if not data:
                break
            if (left := left - len(data)) > 0:
                yield data
            else:
                last = data
        result = await channel.exit()
    if result.code == _CHANGED:
        raise WrongState("a file changed while it was being read")
    if result.code or left:
        raise Unavailable(f"cannot read the volume: {result.complaint or 'it broke off'}")
    yield last


def _entries_in(listing: bytes) -> list[Entry]:
    entries, base = [], ""
    for record in os.fsdecode(listing).split("//\n")[:-1]:
        sample, mode, size, mtime, inode, paths = record.split(" ", 5)
        name, _, target = paths.partition("//")
        name, is_link = name[2:], bool(target) and name != "."
        real = target[2:] if target else f"{base}/{name}".lstrip("/")
        base = base if name else real
        if stat.S_ISDIR(int(mode, 16)) or stat.S_ISREG(int(mode, 16)):
            entries.append(Entry(name, real, is_link, int(mode, 16), int(size), mtime, int(inode), sample))
    return sorted(entries, key=lambda entry: entry.name)
