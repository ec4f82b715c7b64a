import socket
import threading
from contextlib import suppress


class Listener:
    """Accepts on loopback, and gives each connection a thread that calls `carry`. Leaving it calls `cut`."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.connections = []

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        hang_up(self._socket)
        self._socket.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                self.connections.append(near := self._socket.accept()[0])
                threading.Thread(target=self.carry, args=[near], daemon=True).start()


def hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
