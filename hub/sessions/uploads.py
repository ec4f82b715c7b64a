"""Users' uploaded code: a .tar.gz under its SHA-256, which only a rank ever unpacks."""

import asyncio
import hashlib
import os
import posixpath
import secrets
import tarfile
import time
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from hub.concurrency.retry import Retry
from hub.logs.disk import sync_folder
from hub.model.errors import Refused, TooLarge, TooMany
from hub.model.units import show_bytes
from hub.settings.limits import LimitSettings
from hub.store import sessions
from hub.store.database import Database
from hub.store.room import Room

# How long one is kept that no session's latest run has.
_UNUSED_SECONDS = 600.0
_GZIP = b"\x1f\x8b"
# Past these the hub stops looking for a file in one, and leaves that to the rank.
_MOST_UNPACKED, _MOST_MEMBERS = 2**30, 50_000


class Uploads:
    def __init__(self, folder: Path, limits: LimitSettings, db: Database, room: Room) -> None:
        self._folder, self._limits, self._db, self._room = folder, limits, db, room

    def find(self, user: str, digest: str) -> Path:
        path = self._folder / user / digest
        try:
            os.utime(path)
        except FileNotFoundError:
            raise Refused(
                f"code.upload: user {user} has no upload {digest[:12]}...; upload it again"
            ) from None
        return path

    async def receive(self, user: str, chunks: AsyncIterator[bytes]) -> tuple[str, int]:
        """Its id and its size, once it is on disk."""
        self._room.require()
        own, digest, size = self._folder / user, hashlib.sha256(), 0
        own.mkdir(mode=0o700, parents=True, exist_ok=True)
        await self._remove_unused(own)
        draft = own / f"draft-{secrets.token_hex(8)}"
        try:
            with draft.open("w+b") as file:
                async for data in chunks:
                    if (size := size + len(data)) > self._limits.upload_bytes:
                        most = show_bytes(self._limits.upload_bytes)
                        raise TooLarge(f"the upload is larger than limits.upload_bytes, which is {most}")
                    self._room.require()
                    digest.update(data)
                    await asyncio.to_thread(file.write, data)
                file.seek(0)
                if file.read(len(_GZIP)) != _GZIP:
                    raise Refused("the body should be a .tar.gz file")
                await asyncio.to_thread(os.fsync, file.fileno())
            await asyncio.to_thread(self._keep, draft, own / digest.hexdigest())
        finally:
            draft.unlink(missing_ok=True)
        return digest.hexdigest(), size

    async def lacking(self, user: str, digest: str, wanted: Sequence[str]) -> list[str]:
        path = self.find(user, digest)
        return await asyncio.to_thread(_lacking, path, wanted) if wanted else []

    async def serve(self) -> NoReturn:
        retry = Retry("removing unused uploads", longest=_UNUSED_SECONDS)
        while True:
            await asyncio.sleep(_UNUSED_SECONDS)
            try:
                for own in self._folder.glob("*"):
                    await self._remove_unused(own)
            except Exception as error:
                retry.failed(error)

    def _keep(self, draft: Path, path: Path) -> None:
        most = self._limits.upload_bytes_per_user
        if not path.exists() and sum(size for _, size, _ in _files_in(path.parent)) > most:
            raise TooMany(
                f"the uploads of user {path.parent.name} would pass limits.upload_bytes_per_user,"
                f" {show_bytes(most)}; delete sessions that have uploaded code"
            )
        draft.rename(path)
        sync_folder(path.parent)

    async def _remove_unused(self, own: Path) -> None:
        used = await self._db.read(sessions.uploads_of, own.name)
        for path, _, touched in _files_in(own):
            if path.name not in used and touched < time.time() - _UNUSED_SECONDS:
                path.unlink(missing_ok=True)


def _files_in(folder: Path) -> list[tuple[Path, int, float]]:
    found = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            facts = path.stat()
            found.append((path, facts.st_size, facts.st_mtime))
    return found


def _lacking(archive: Path, wanted: Sequence[str]) -> list[str]:
    lacking = {posixpath.normpath(path): path for path in wanted}
    try:
        with tarfile.open(archive, "r|gz") as tar:
            for count, member in enumerate(tar):
                if member.offset_data + member.size > _MOST_UNPACKED or count > _MOST_MEMBERS:
                    return []
                name = posixpath.normpath(member.name)
                for path in list(lacking):
                    if f"{name}/".startswith(f"{path}/") or (member.issym() and path.startswith(f"{name}/")):
                        del lacking[path]
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise Refused(f"code.upload: it is not a whole .tar.gz file: {error}") from None
    return list(lacking.values())
