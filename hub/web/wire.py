"""WebSocket text frames as they go over the wire. A server's are unmasked, so the same for all."""

from collections.abc import Awaitable

from starlette.types import Send

SEND_FRAMES = "trainhub.frames"

_SHORT_HEADS = [bytes([0x81, length]) for length in range(126)]


def text_frame(utf8: bytes) -> bytes:
    if (length := len(utf8)) < 126:
        return _SHORT_HEADS[length] + utf8
    if length < 2**16:
        return b"\x81\x7e" + length.to_bytes(2) + utf8
    return b"\x81\x7f" + length.to_bytes(8) + utf8


def send_frames(send: Send, frames: bytes) -> Awaitable[None]:
    """It waits while the other side is behind."""
    return send({"type": "websocket.send", SEND_FRAMES: frames})
