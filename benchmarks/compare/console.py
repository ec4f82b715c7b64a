"""A classic console. In a flood it only records, since parsing a frame a line would be what is measured."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import orjson

from benchmarks.compare.checks import FINISHED, Check
from benchmarks.compare.servers.hub import USER, HubServer
from benchmarks.compare.viewers import SocketViewer
from benchmarks.compare.wire import PATIENCE, WebSocket, connect

_LINE = 3


class ClassicViewer(SocketViewer):
    def __init__(self, server: HubServer, task: int) -> None:
        super().__init__(WebSocket(connect(server.hub.port), "/", {}))
        join = {"ids": {"uid": USER, "tid": task}, "offset": 0}
        self.websocket.send(orjson.dumps({"type": 1, "content": join}))

    def log_in(self, message: bytes) -> bytes:
        frame = orjson.loads(message)
        return frame["content"]["log"].encode() if frame["type"] == _LINE else b""


class Recording:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def await_last_line(self) -> None:
        size, heard_at = 0, time.monotonic()
        while FINISHED.strip() not in os.pread(self._file.fileno(), 2048, max(0, size - 2048)):
            time.sleep(0.002)
            if (now := os.fstat(self._file.fileno()).st_size) > size:
                size, heard_at = now, time.monotonic()
            elif time.monotonic() > heard_at + PATIENCE:
                raise TimeoutError("the classic socket never sent the last line")


@contextmanager
def recording(viewer: ClassicViewer, check: Check) -> Iterator[Recording]:
    """At the block's end, all that has arrived goes through the check."""
    with viewer.connection, tempfile.TemporaryFile() as file:
        while not check.ready:
            check.feed(viewer.read())
        viewer.connection.setblocking(True)
        with subprocess.Popen(["cat"], stdin=viewer.connection.fileno(), stdout=file) as recorder:
            try:
                yield Recording(file)
            finally:
                recorder.kill()
        viewer.connection.close()
        file.seek(0)
        while data := file.read(2**20):
            frames = viewer.websocket.frames.feed(data)
            check.feed(b"".join(viewer.log_in(payload) for opcode, payload in frames if opcode == 1))
