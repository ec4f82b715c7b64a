"""A WebSocket client that does little enough not to be what is measured."""

import base64
import os
import socket
from collections.abc import Mapping

PATIENCE = 120.0
_CLOSE, _PING, _PONG = 8, 9, 10
_READ = 2**18


def connect(port: int, host: str = "127.0.0.1") -> socket.socket:
    connection = socket.create_connection((host, port), PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def request_head(method: str, path: str, host: str, headers: Mapping[str, object]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in {"Host": host, **headers}.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode()


def receive(connection: socket.socket) -> bytes:
    if data := connection.recv(_READ):
        return data
    raise ConnectionError("the server closed the connection")


class Frames:
    """Cuts a server's bytes into frames. No server here splits a message over several."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        data, at, frames = self._rest + data, 0, []
        while len(data) - at >= 2:
            start, size = at + 2, data[at + 1]
            if size >= 126:
                start += 2 if size == 126 else 8
                size = int.from_bytes(data[at + 2 : start])
            if start + size > len(data):
                break
            frames.append((data[at] & 15, data[start : start + size]))
            at = start + size
        self._rest = data[at:]
        return frames


class WebSocket:
    def __init__(self, connection: socket.socket, path: str, headers: Mapping[str, str]) -> None:
        self.connection, self.frames = connection, Frames()
        upgrade = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": 13,
            "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        }
        host = "{}:{}".format(*connection.getpeername())
        connection.sendall(request_head("GET", path, host, {**upgrade, **headers}))
        answer = b""
        while b"\r\n\r\n" not in answer:
            answer += receive(connection)
        if not answer.startswith(b"HTTP/1.1 101"):
            raise ConnectionError(f"the socket was refused: {answer[:500]!r}")
        self.early = answer.partition(b"\r\n\r\n")[2]  # a selector does not know of these bytes

    def send(self, payload: bytes, opcode: int = 1) -> None:
        size = bytes([128 | len(payload)]) if len(payload) < 126 else b"\xfe" + len(payload).to_bytes(2)
        self.connection.sendall(bytes([128 | opcode]) + size + bytes(4) + payload)  # a mask of zeros

    def messages(self) -> list[bytes]:
        """Those that one read completes."""
        data, self.early, messages = self.early or receive(self.connection), b"", []
        for opcode, payload in self.frames.feed(data):
            if opcode == _PING:
                self.send(payload, _PONG)
            elif opcode == _CLOSE:
                raise ConnectionError(f"the server closed the socket: {payload!r}")
            elif opcode != _PONG:
                messages.append(payload)
        return messages
