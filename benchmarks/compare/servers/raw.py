"""The limit for Python: a process that copies a job's pipe to plain sockets, and stores nothing."""

import multiprocessing
import os
import socket
import subprocess
from contextlib import suppress

from benchmarks.compare.wire import connect, receive


class RawViewer:
    has_unread = False

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def read(self) -> bytes:
        return receive(self.connection)


class RawServer:
    def __init__(self) -> None:
        self._pids: list[int] = []

    def pids(self) -> list[int]:
        """The latest job's copier, which ends with that job."""
        return self._pids

    def submit(self, command: str, viewers: int = 1) -> list[RawViewer]:
        with socket.create_server(("127.0.0.1", 0), backlog=viewers) as listener:
            copier = multiprocessing.get_context("fork").Process(
                target=_copy, args=(listener, command, viewers), daemon=True
            )
            copier.start()
            self._pids = [copier.pid or 0]
            return [RawViewer(connect(listener.getsockname()[1])) for _ in range(viewers)]


def _copy(listener: socket.socket, command: str, viewers: int) -> None:
    connections = [listener.accept()[0] for _ in range(viewers)]
    for connection in connections:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE) as job, suppress(ConnectionError):
        assert job.stdout
        while data := os.read(job.stdout.fileno(), 2**16):
            for connection in connections:
                connection.sendall(data)
