"""The SQLite connection, kept off the event loop."""

import asyncio
import fcntl
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

from hub.model.errors import DiskFull, StateError
from hub.store.migrations import migrate

P = ParamSpec("P")
T = TypeVar("T")
Connection = sqlite3.Connection


class Database:
    """One thread runs all statements. Writes that wait together share one transaction and one fsync."""

    def __init__(self, connection: Connection, thread: ThreadPoolExecutor, file: Path) -> None:
        self._file, self._aside = file, asyncio.Semaphore(2)
        self._connection = connection
        self._thread = thread
        self._writes: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self.hub_id: str = connection.execute("SELECT id FROM hub").fetchone()[0]

    async def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        return await asyncio.wrap_future(self._thread.submit(query, self._connection, *args, **kw))

    async def read_aside(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs
    ) -> T:
        """For a query that may take seconds. On a connection of its own, no commit waits for it."""

        def work() -> T:
            with closing(sqlite3.connect(self._file, isolation_level=None)) as connection:
                connection.execute("PRAGMA temp_store = MEMORY")
                return query(connection, *args, **kw)

        async with self._aside:
            return await asyncio.to_thread(work)

    async def write(self, edit: Callable[Concatenate[Connection, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Returns once the edit is on disk. If it raises, nothing of it is kept."""
        done: Future[T] = Future()
        done.set_running_or_notify_cancel()  # a caller that is cancelled does not take its write back
        self._writes.put((lambda: edit(self._connection, *args, **kw), done))
        self._thread.submit(self._commit_waiting)
        return await asyncio.wrap_future(done)

    def _commit_waiting(self) -> None:
        batch = [self._writes.get() for _ in range(self._writes.qsize())]
        if batch:
            self._commit(batch)

    def _commit(self, batch: list[tuple[Callable[[], Any], Future[Any]]]) -> None:
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                results = [edit() for edit, _ in batch]
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(_explained(error))
            else:  # one bad edit must not fail its neighbours
                for write in batch:
                    self._commit([write])
        else:
            for (_, done), result in zip(batch, results, strict=True):
                done.set_result(result)


def _explained(error: Exception) -> Exception:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return DiskFull("the hub's state disk is full, so nothing can be stored until there is room")
    return error


@contextmanager
def open_database(folder: Path) -> Iterator[Database]:
    """Lock the state folder against a second hub, and open its database at the present format."""
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((folder / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            (folder / "hub.db").touch(mode=0o600)
            connection = sqlite3.connect(folder / "hub.db", isolation_level=None, check_same_thread=False)
            stack.enter_context(closing(connection))
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                connection.execute(f"PRAGMA {pragma}")
            migrate(connection)
        except BlockingIOError:
            raise StateError(f"another hub is using the state folder {folder}") from None
        except (OSError, sqlite3.Error, StateError) as error:
            raise StateError(f"cannot open the state folder {folder} (server.state): {error}") from None
        yield Database(connection, stack.enter_context(ThreadPoolExecutor(1, "database")), folder / "hub.db")
