"""The classic backend's status socket: one connection and one JSON object for each change."""

import asyncio
import re
from contextlib import closing

import orjson

from hub.concurrency.retry import Retry
from hub.model.errors import Unavailable, describe
from hub.model.job import SessionKey
from hub.model.notices import Event, Notice
from hub.model.run import State
from hub.settings.delivery import Address

_CODES = {Event.QUEUED: 4, Event.UP: 5, Event.STARTED: 6}
_SUCCEEDED, _FAILED_OR_STOPPED = 7, 8
_INTEGER = re.compile(r"0|[1-9][0-9]{0,18}")

_CONNECT_TIMEOUT = 5.0
_SILENCE = 1.0
_HUNG = 30.0


def encode(key: SessionKey, notice: Notice) -> bytes:
    ending = _SUCCEEDED if notice.state is State.SUCCEEDED else _FAILED_OR_STOPPED
    return orjson.dumps(
        {
            "uid": int(key.user),
            "tid": int(key.task),
            "statusId": _CODES.get(notice.event, ending),
            "podName": notice.run_id if notice.event is Event.UP else "",
        }
    )


class StatusSocket:
    """There is no reply, so the backend's closing of its end serves as one.

    A backend that has never been seen to close is believed after a short silence. One that has, and then
    stays silent, is taken to hang, and gets the message again.
    """

    name = "status"

    def __init__(self, address: Address) -> None:
        self._address = address
        self._backend_closes = False
        self._connecting = asyncio.Lock()
        self._retry = Retry(f"the backend at {address} (status.address)", longest=2)

    def wants(self, key: SessionKey) -> bool:
        return bool(_INTEGER.fullmatch(key.user) and _INTEGER.fullmatch(key.task))

    async def deliver(self, key: SessionKey, notice: Notice) -> None:
        reader, writer = await self._connect()
        with closing(writer):
            try:
                writer.write(encode(key, notice))
                writer.write_eof()
                await self._await_close(reader)
            except (OSError, RuntimeError) as error:  # uvloop raises the latter on a closed transport
                raise Unavailable(f"the backend did not take a status: {describe(error)}") from None

    async def _await_close(self, reader: asyncio.StreamReader) -> None:
        expected = self._backend_closes
        try:
            async with asyncio.timeout(_HUNG if expected else _SILENCE):
                while await reader.read(1024):
                    pass
            self._backend_closes = True
        except TimeoutError:
            if expected:
                raise

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Waits out an outage. One attempt at a time, however many sessions are waiting."""
        async with self._connecting:
            while True:
                try:
                    async with asyncio.timeout(_CONNECT_TIMEOUT):
                        streams = await asyncio.open_connection(self._address.host, self._address.port)
                except OSError as error:
                    await asyncio.sleep(self._retry.failed(error))
                else:
                    self._retry.succeeded()
                    return streams
