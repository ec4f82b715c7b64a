"""A file of a volume, or a folder as a tar file. Its layout is known beforehand, so any range can be sent."""

import asyncio
import hashlib
import posixpath
import tarfile
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from hub.model.errors import WrongState
from hub.model.run import Run
from hub.pool.protocol import Pool
from hub.pool.volumes import Entry, Slice, read_volume

Piece = bytes | Slice


@dataclass(frozen=True, slots=True)
class Download:
    pool: Pool
    run: Run
    entries: Sequence[Entry]
    pieces: Sequence[Piece]
    size: int
    tag: str  # it changes when any of its files does

    async def still_holds(self, now: Sequence[Entry]) -> bool:
        """Whether its files are as they were, or have only grown, as logs do."""
        present, grown = {entry.name: _version(entry) for entry in now}, []
        for entry in self.entries:
            if entry.name not in present:
                return False
            if not entry.is_dir and present[entry.name] != _version(entry):
                grown.append(Slice(entry, 0, 0))
        try:
            async for _ in read_volume(self.pool, self.run, grown):
                pass
        except WrongState:
            return False
        return True

    async def chunks(self, start: int, end: int) -> AsyncGenerator[bytes]:
        wanted = list(_within(self.pieces, start, end))
        slices, data = [piece for piece in wanted if isinstance(piece, Slice)], b""
        async with aclosing(read_volume(self.pool, self.run, slices)) as contents:
            for piece in wanted:
                if isinstance(piece, bytes):
                    yield piece
                    continue
                left = piece.length
                while left:
                    data = data or await anext(contents)
                    part, data = data[:left], data[left:]
                    left -= len(part)
                    yield part


async def download_of(pool: Pool, run: Run, entries: Sequence[Entry], archived_as: str | None) -> Download:
    def lay_out() -> Download:
        pieces: list[Piece] = [Slice(entries[0], 0, entries[0].size)]
        if archived_as is not None:
            pieces = [*_tar(entries, archived_as), bytes(2 * tarfile.BLOCKSIZE)]
        tag = hashlib.sha256(
            ascii((run.session_id, archived_as, [*map(_version, entries)])).encode()
        ).hexdigest()[:32]
        return Download(pool, run, entries, pieces, sum(map(_length, pieces)), f'"{tag}"')

    return await asyncio.to_thread(lay_out)


def _tar(entries: Sequence[Entry], top: str) -> Iterator[Piece]:
    """A link within the folder stays one. Of those that leave it, one to a file becomes that file."""
    base = f"/{entries[0].real}".rstrip("/")
    for entry in entries:
        member = tarfile.TarInfo(f"{top}/{entry.name}".rstrip("/"))
        member.mode, member.mtime = entry.mode & 0o777, entry.modified
        if entry.is_link and f"/{entry.real}/".startswith(f"{base}/"):
            here = posixpath.dirname(f"{base}/{entry.name}")
            member.type, member.linkname = tarfile.SYMTYPE, posixpath.relpath(f"/{entry.real}", here)
        elif not entry.is_dir:
            member.size = entry.size
        elif entry.is_link:
            continue
        else:
            member.type = tarfile.DIRTYPE
        yield member.tobuf(tarfile.GNU_FORMAT)
        if member.size:
            yield Slice(entry, 0, member.size)
            yield bytes(-member.size % tarfile.BLOCKSIZE)


def _version(entry: Entry) -> tuple[object, ...]:
    return entry.name, entry.real, entry.mode, entry.size, entry.mtime, entry.inode


def _length(piece: Piece) -> int:
    return len(piece) if isinstance(piece, bytes) else piece.length


def _within(pieces: Sequence[Piece], start: int, end: int) -> Iterator[Piece]:
    position = 0
    for piece in pieces:
        first, last = max(0, start - position), min(_length(piece), end - position)
        if first < last:
            yield piece[first:last] if isinstance(piece, bytes) else Slice(piece.file, first, last - first)
        position += _length(piece)
