import asyncio
import socket
import struct

import pytest

from hub.delivery import status
from hub.model.errors import Unavailable
from hub.model.job import SessionKey
from hub.model.notices import Event, Notice
from hub.model.run import State
from hub.settings.delivery import Address

KEY, NOTICE = SessionKey("7", "42"), Notice(Event.QUEUED, "r", State.QUEUED)


@pytest.fixture
async def backend_that(monkeypatch):
    """Each connection is treated in the next of the given ways."""
    monkeypatch.setattr(status, "_HUNG", 0.2)
    ways, writers = [], []

    async def treat(reader, writer):
        writers.append(writer)
        way = ways.pop(0)
        await reader.read(1)
        if way == "resets":
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            writer.transport.abort()
        elif way == "closes":
            await reader.read()
            writer.close()

    def behaves(*given):
        ways.extend(given)
        return status.StatusSocket(Address(*server.sockets[0].getsockname()))

    async with await asyncio.start_server(treat, "127.0.0.1", 0) as server:
        yield behaves
        for writer in writers:
            writer.close()


async def test_a_backend_that_dies_with_the_message_has_not_got_it(backend_that):
    with pytest.raises(Unavailable):
        await backend_that("resets").deliver(KEY, NOTICE)


async def test_silence_is_believed_only_of_a_backend_that_never_closes(backend_that):
    channel = backend_that("stays", "closes", "stays")
    await channel.deliver(KEY, NOTICE)
    await channel.deliver(KEY, NOTICE)
    with pytest.raises(Unavailable, match="no answer in time"):
        await channel.deliver(KEY, NOTICE)


def test_only_sessions_named_by_integers_are_reported():
    channel = status.StatusSocket(Address("backend", 1))
    assert [channel.wants(SessionKey(user, "0")) for user in ("7", "ada", "007", "1e3")] == [
        True,
        False,
        False,
        False,
    ]
