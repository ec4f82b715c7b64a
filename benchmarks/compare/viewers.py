"""Reading logs from many sockets at once, each into its check."""

import selectors
import socket
from collections.abc import Callable, Sequence
from typing import Protocol

from benchmarks.compare.checks import Check
from benchmarks.compare.wire import PATIENCE, WebSocket


class Viewer(Protocol):
    connection: socket.socket

    @property
    def has_unread(self) -> bool: ...

    def read(self) -> bytes:
        """The log's bytes from one read of the socket. There may be none."""


class SocketViewer:
    """For a WebSocket whose messages are the log's bytes."""

    def __init__(self, websocket: WebSocket) -> None:
        self.websocket, self.connection = websocket, websocket.connection

    @property
    def has_unread(self) -> bool:
        return bool(self.websocket.early)

    def read(self) -> bytes:
        return b"".join(map(self.log_in, self.websocket.messages()))

    def log_in(self, message: bytes) -> bytes:
        return message


class Audience:
    def __init__(self, viewers: Sequence[Viewer], new_check: Callable[[], Check]) -> None:
        self.viewers, self.checks = viewers, [new_check() for _ in viewers]

    def await_ready(self) -> None:
        self._read_until(lambda check: check.ready)

    def await_done(self) -> None:
        self._read_until(lambda check: check.done)

    def listen_until(self, other: int) -> None:
        """Answers pings, as real viewers do, until that descriptor is readable."""
        self._read_until(lambda _: False, other)

    def close(self) -> None:
        for viewer in self.viewers:
            viewer.connection.close()

    def _read_until(self, enough: Callable[[Check], bool], other: int | None = None) -> None:
        with selectors.DefaultSelector() as selector:
            for viewer, check in zip(self.viewers, self.checks, strict=True):
                if viewer.has_unread:
                    check.feed(viewer.read())
                if not enough(check):
                    selector.register(viewer.connection, selectors.EVENT_READ, (viewer, check))
            if other is not None:
                selector.register(other, selectors.EVENT_READ)
            while waiting := len(selector.get_map()):
                if not (events := selector.select(PATIENCE)):
                    raise TimeoutError(f"{waiting} viewers still lack lines after {PATIENCE} s of silence")
                for key, _ in events:
                    if key.fd == other:
                        return
                    viewer, check = key.data
                    check.feed(viewer.read())
                    if enough(check):
                        selector.unregister(key.fd)
