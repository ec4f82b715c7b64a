"""The real `trainhub serve`, with default settings unless a measure gives others."""

import itertools
import sqlite3
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from benchmarks.compare import processes
from benchmarks.compare.checks import BadLog
from benchmarks.compare.viewers import SocketViewer
from benchmarks.compare.wire import WebSocket, connect
from hub.store.migrations import migrate
from tests.support.backend import Backend
from tests.support.cluster import Namespace, prepare_cluster, turn_on_cluster
from tests.support.site import KubernetesSite, LocalSite, Site

USER = 7  # a number, so that a classic console can join the same sessions


class _Decoder:
    """Parses a frame once for all viewers that get the same bytes, or the viewers would limit the rate."""

    _KEPT = 256

    def __init__(self) -> None:
        self._recent: OrderedDict[bytes, tuple[bytes, dict[str, Any], bytes]] = OrderedDict()

    def decode(self, message: bytes) -> tuple[dict[str, Any], bytes]:
        """The frame, and its part of the log."""
        key = message[:128]  # hashing it all would cost nearly as much as parsing it
        if (known := self._recent.get(key)) is None or known[0] != message:
            frame = orjson.loads(message)
            known = self._recent[key] = message, frame, frame.pop("text", "").encode()
            if len(self._recent) > self._KEPT:
                self._recent.popitem(last=False)
        return known[1:]


class StreamViewer(SocketViewer):
    def __init__(self, websocket: WebSocket, decoder: _Decoder) -> None:
        super().__init__(websocket)
        self._decoder, self.offset = decoder, 0

    def log_in(self, message: bytes) -> bytes:
        frame, log = self._decoder.decode(message)
        if frame["type"] == "log":
            self.offset = frame["end"]
        elif frame["type"] == "gap" or (frame["type"] == "end" and frame["state"] != "succeeded"):
            raise BadLog(f"the stream broke off: {frame}")
        return log


class HubServer:
    def __init__(self, site: Site) -> None:
        self.site, self.hub, self.api = site, site.hub, site.hub.api
        self.spec: dict[str, Any] = {}  # for every job
        self.task = 0  # the latest
        self._tasks, self._decoder = itertools.count(1), _Decoder()

    @property
    def pid(self) -> int:
        return int(self.hub.process.pid)

    def pids(self) -> list[int]:
        return [self.pid]

    def rank_helpers(self) -> list[int]:
        """What the local pool keeps beside each job: its supervisor, runner and copier."""
        return processes.with_argument(str(self.hub.state / "local"))

    def start(self, command: str, **spec: Any) -> int:
        self.task = next(self._tasks)
        self.api.submit(command, f"/sessions/{USER}/{self.task}", **self.spec, **spec)
        return self.task

    def view(self, task: int, offset: int = 0) -> StreamViewer:
        path = f"/api/v1/sessions/{USER}/{task}/stream?ranks=0" + (
            f"&run=1&from=0:{offset}" if offset else ""
        )
        return StreamViewer(WebSocket(connect(self.hub.port), path, self.api.authorization), self._decoder)

    def submit(self, command: str, viewers: int = 1) -> list[StreamViewer]:
        task = self.start(command)
        return [self.view(task) for _ in range(viewers)]


@contextmanager
def serving(
    folder: Path,
    *,
    kubernetes: bool = False,
    fill: Callable[[sqlite3.Connection], None] | None = None,
    **settings: Any,
) -> Iterator[HubServer]:
    """A new hub, whose jobs can see the folder. `fill` writes its database before it starts."""
    with ExitStack() as stack:
        own = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True)))
        if kubernetes:
            prepare_cluster()
            stack.enter_context(turn_on_cluster(alone=False))
            site: Site = KubernetesSite(own, Backend(), stack.enter_context(Namespace()))
            site.lend(folder)
        else:
            site = LocalSite(own, Backend())
        stack.enter_context(site)
        if fill:
            site.hub.state.mkdir()
            with closing(sqlite3.connect(site.hub.state / "hub.db")) as db, db:
                migrate(db)
                fill(db)
        site.serve(status={}, **settings)
        yield HubServer(site)
