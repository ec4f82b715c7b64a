"""One connection to the stream, for a caller that is not asynchronous.

It uses websockets' asyncio client in a thread. The threaded client reads and writes one TLS socket from two
threads, which can lose the handshake and then hang.
"""

import asyncio
import json
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from hub.client.errors import ApiError, error_in
from hub.client.transport import Transport

_POLICY_VIOLATION, _RESTART = 1008, 1012
# A laptop that wakes finds its connection dead only by asking.
_PING_SECONDS = 10.0
_FRAMES_AHEAD = 16

# websockets logs a traceback for each ping that fails, which here is no news.
_QUIET = logging.Logger("trainhub.stream", logging.CRITICAL)


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc  # the token is for this hub alone


def connect_to(transport: Transport, address: str, ping_timeout: float | None) -> connect:
    tls: dict[str, Any] = {"ssl": transport.tls} if transport.tls and address.startswith("https") else {}
    return _Connect(
        "ws" + address.removeprefix("http"),
        additional_headers=transport.headers,
        proxy=True if transport.may_use_proxy else None,
        compression=None,
        max_size=None,
        ping_interval=_PING_SECONDS,
        ping_timeout=ping_timeout,
        close_timeout=0.5,
        logger=_QUIET,
        **tls,
    )


def frames(transport: Transport, address: str) -> Iterator[dict[str, Any]]:
    """Ends only by raising. Closing it does not wait for the thread, which at exit would never answer."""
    inbox: SimpleQueue[str | bytes | Exception] = SimpleQueue()
    loop, room = asyncio.new_event_loop(), asyncio.Semaphore(_FRAMES_AHEAD)
    task = loop.create_task(_receive(transport, address, inbox, room))

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    def in_its_thread(action: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # it has ended
            loop.call_soon_threadsafe(action)

    threading.Thread(target=run, name="trainhub stream", daemon=True).start()
    try:
        while not isinstance(item := inbox.get(), Exception):
            in_its_thread(room.release)
            yield json.loads(item)
    finally:
        in_its_thread(task.cancel)
    raise meaning(item, transport)


async def _receive(
    transport: Transport, address: str, inbox: SimpleQueue[str | bytes | Exception], room: asyncio.Semaphore
) -> None:
    try:
        async with connect_to(transport, address, ping_timeout=_PING_SECONDS) as socket:
            while True:
                await room.acquire()
                inbox.put(await socket.recv())
    except Exception as error:
        inbox.put(error)


def meaning(error: Exception, transport: Transport) -> Exception:
    if isinstance(error, InvalidStatus):
        return error_in(error.response.status_code, error.response.body, transport.url)
    if isinstance(error, ConnectionClosed):
        code = error.rcvd and error.rcvd.code
        if error.rcvd and code == _POLICY_VIOLATION:
            return ApiError(401, error.rcvd.reason)
        error = ConnectionError("it is shutting down" if code == _RESTART else "the connection broke")
    return transport.failure(error) if isinstance(error, OSError | WebSocketException) else error
