"""A session's model files."""

from collections.abc import Mapping
from dataclasses import dataclass

from hub.model.errors import NotFound
from hub.model.job import SessionKey
from hub.model.report import File, timestamp
from hub.pool.protocol import Pool
from hub.pool.volumes import list_volume
from hub.sessions.access import no_such_session
from hub.sessions.downloads import Download, download_of
from hub.store import runs, sessions
from hub.store.database import Database

_LAST_SECOND = 253402300799  # of the year 9999; a job can give its file any time
# The latest downloads are remembered, so that one can be resumed although a log in it has grown.
_MOST_KEPT, _MOST_ENTRIES_KEPT = 64, 50_000


@dataclass(frozen=True, slots=True)
class Folder:
    items: list[File]


class Files:
    def __init__(self, db: Database, pools: Mapping[str, Pool]) -> None:
        self._db, self._pools = db, pools
        self._recent: dict[tuple[str, str, str | None, str], Download] = {}

    async def open(
        self, key: SessionKey, path: str, archived_as: str | None, *, listed: bool, resumed: str | None
    ) -> Folder | Download:
        found = await self._db.read(sessions.id_and_pool, key)
        if found is None:
            raise no_such_session(key)
        run = await self._db.read(runs.latest_placed, found[0]) if found[1] in self._pools else None
        if run is None:
            raise NotFound(f"the session {key} has no volume; it has not run yet, or the volume was removed")
        pool = self._pools[run.job.pool]
        entries = await list_volume(pool, run, path, deep=archived_as is not None)
        if archived_as is not None or not (entries[0].is_dir or listed):
            what = run.session_id, path, archived_as
            earlier = self._recent.get((*what, resumed or ""))
            if earlier and await earlier.still_holds(entries):
                return earlier
            download = await download_of(pool, run, entries, archived_as)
            self._recent[(*what, download.tag)] = download
            while (
                len(self._recent) > _MOST_KEPT
                or sum(len(d.entries) for d in self._recent.values()) > _MOST_ENTRIES_KEPT
            ):
                del self._recent[next(iter(self._recent))]
            return download
        return Folder(
            [
                File(
                    (entry.name or path.rpartition("/")[2]).encode(errors="replace").decode(),
                    0 if entry.is_dir else entry.size,
                    entry.is_dir,
                    timestamp(min(max(0, entry.modified), _LAST_SECOND)) or "",
                )
                for entry in entries[entries[0].is_dir :]
            ]
        )
