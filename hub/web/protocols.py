"""uvicorn's fastest protocols, with what they lack."""

import re
from typing import cast

from uvicorn._types import ASGISendEvent
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from hub.web.wire import SEND_FRAMES

_LONGEST_HEAD = 2**16
_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Http(HttpToolsProtocol):
    _head_bytes = 0
    _read_whole: object = None  # a cycle that was answered early never learns that its body has ended

    def data_received(self, data: bytes) -> None:
        # Java's client makes this offer by default, and httptools would drop the request's body.
        if b"h2c" in data and self.cycle is self._read_whole:
            head, gap, body = data.partition(b"\r\n\r\n")
            data = _OFFER_OF_HTTP2.sub(b"", head + gap) + body
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _LONGEST_HEAD and not self.transport.is_closing():  # httptools has no limit
            self.send_400_response("The request's headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._read_whole = 0, self.cycle
        super().on_message_complete()


class WebSocket(WebSocketsSansIOProtocol):
    """It also takes finished frames, so that one encoding serves all viewers, and one write many lines."""

    async def send(self, message: ASGISendEvent) -> None:
        if (frames := message.get(SEND_FRAMES)) is None:
            return await super().send(message)
        await self.writable.wait()
        if self.disconnected or self.close_sent or self.transport.is_closing():
            raise ClientDisconnected
        return self.transport.write(cast(bytes, frames))
