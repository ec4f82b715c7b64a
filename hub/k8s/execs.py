"""Running scripts in a pod's container, over the API server's channel protocol."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass

import aiohttp
import orjson

from hub.k8s.api import Api
from hub.k8s.names import RANK_FOLDER
from hub.k8s.scripts import FOLLOW
from hub.model.errors import Unavailable

_STDIN, _STDOUT, _STDERR, _STATUS = range(4)
_FRAME = 2**15
_KEEP_ALIVE = 10.0
_BUFFERED = 2**20


@dataclass(frozen=True, slots=True)
class Container:
    api: Api
    pod_path: str
    name: str

    async def run(self, script: str, *arguments: str, stdin: bytes = b"", timeout: float = 20) -> bytes:
        """The end of the script's output. Returns only if the script is known to have exited 0."""
        output = complaint = b""
        async with asyncio.timeout(timeout), self._open(script, arguments, bool(stdin)) as socket:
            for start in range(0, len(stdin), _FRAME):
                await socket.send_bytes(bytes([_STDIN]) + stdin[start : start + _FRAME])
            async for channel, data in _frames(socket):
                if channel == _STDOUT:
                    output = (output + data)[-500:]
                elif channel == _STDERR:
                    complaint = (complaint + data)[-500:]
                elif channel == _STATUS:
                    status = orjson.loads(data)
                    if status.get("status") == "Success":
                        return output
                    said = complaint.decode(errors="replace").strip()
                    raise Unavailable(f"an exec failed: {said or status.get('message')}")
        raise Unavailable("an exec's connection closed before its result came")

    async def follow(self, offset: int, ended: bool) -> AsyncGenerator[bytes]:
        """The log from `offset` to its end. Frames that arrive while the caller is busy are joined."""
        async with self._open(FOLLOW, (str(offset), "ended" if ended else ""), stdin=True) as socket:
            inbox = _Inbox(socket, offset)
            tasks = [asyncio.create_task(inbox.fill()), asyncio.create_task(_keep_alive(socket))]
            try:
                while data := await inbox.take():
                    yield data
                await tasks[0]
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def _open(
        self, script: str, arguments: tuple[str, ...], stdin: bool
    ) -> AbstractAsyncContextManager[aiohttp.ClientWebSocketResponse]:
        command = ("sh", "-c", script, "sh", RANK_FOLDER, *arguments)
        streams = [("stdin", str(int(stdin))), ("stdout", "1"), ("stderr", "1")]
        query = [("container", self.name), *streams, *(("command", word) for word in command)]
        return self.api.exec(f"{self.pod_path}/exec", query)


class _Inbox:
    """A bounded buffer between the socket and the disk."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, offset: int) -> None:
        self._socket, self._offset = socket, offset
        self._data = bytearray()
        self._closed = False
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    async def take(self) -> bytes:
        """All that has arrived; empty once `fill` has ended."""
        while not self._data and not self._closed:
            self._filled.clear()
            await self._filled.wait()
        data, self._data = bytes(self._data), bytearray()
        self._emptied.set()
        return data

    async def fill(self) -> None:
        """Returns once the whole log has arrived, and raises if the connection ends before."""
        said, size = b"", None
        try:
            async for channel, data in _frames(self._socket):
                if channel == _STDOUT:
                    await self._add(data)
                elif channel == _STDERR:
                    said = (said + data)[-500:]
                    size = _final_size(said) if size is None else size
                if size is not None and self._offset >= size:
                    return
        finally:
            self._closed = True
            self._filled.set()
        raise Unavailable(f"the log's connection closed. {said.decode(errors='replace')}".strip(" ."))

    async def _add(self, data: bytes) -> None:
        while len(self._data) >= _BUFFERED:
            self._emptied.clear()
            await self._emptied.wait()
        self._data += data
        self._offset += len(data)
        self._filled.set()


def _final_size(said: bytes) -> int | None:
    for line in said.split(b"\n")[:-1]:
        word, _, number = line.partition(b" ")
        if word == b"size" and number.strip().isdigit():
            return int(number)
    return None


async def _frames(socket: aiohttp.ClientWebSocketResponse) -> AsyncIterator[tuple[int, bytes]]:
    async for message in socket:
        if message.type is aiohttp.WSMsgType.BINARY and len(message.data) > 1:
            yield message.data[0], message.data[1:]


async def _keep_alive(socket: aiohttp.ClientWebSocketResponse) -> None:
    with suppress(OSError, aiohttp.ClientError):  # the reader learns of a dead socket itself
        while True:
            await asyncio.sleep(_KEEP_ALIVE)
            await socket.send_bytes(bytes([_STDIN]) + b".")
