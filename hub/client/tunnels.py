"""The client's end of a shell or a forwarded port."""

import asyncio
import json
from collections.abc import Awaitable, Callable

from websockets.asyncio.client import ClientConnection

from hub.client.errors import ClientError
from hub.client.receiving import connect_to, meaning
from hub.client.transport import Transport


async def carry(
    transport: Transport,
    address: str,
    feed: Callable[[ClientConnection], Awaitable[None]],
    take: Callable[[bytes], Awaitable[None]],
) -> int:
    """Until the far end has finished, whose exit code it returns. `feed` sends meanwhile."""
    try:
        async with connect_to(transport, address, ping_timeout=None) as socket:
            feeding = asyncio.ensure_future(feed(socket))
            try:
                while isinstance(message := await socket.recv(), bytes):
                    await take(message)
            finally:
                feeding.cancel()
                await asyncio.gather(feeding, return_exceptions=True)
    except Exception as error:
        raise meaning(error, transport) from None
    last = json.loads(message)
    if last["type"] != "exit":
        raise ClientError(last["detail"])
    return int(last["code"])
