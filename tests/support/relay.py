import socket
import threading
from contextlib import suppress
from select import select


class Relay:
    """A proxy on loopback, as bad as a test wants it.

    It drops a connection that is silent for `idle` seconds, or has carried `allowance()` bytes to its client.
    """

    def __init__(self, port, idle=None, allowance=lambda: float("inf")):
        self._port, self._idle, self._allowance = port, idle, allowance
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections, self.frozen = [], set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self):
        for near in self.connections:
            with suppress(OSError):
                near.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """The present connections carry nothing any more, and nobody is told."""
        self.frozen.update(self.connections)

    def _accept(self):
        with suppress(OSError):
            while True:
                self.connections.append(near := self._listener.accept()[0])
                threading.Thread(target=self._carry, args=[near, self._allowance()], daemon=True).start()

    def _carry(self, near, left):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            while left > 0 and (ready := select([near, far], [], [], self._idle)[0]):
                for source in ready:
                    if not (data := source.recv(min(left, 2**16) if source is far else 2**16)):
                        return
                    left -= len(data) if source is far else 0
                    if near not in self.frozen:
                        (near if source is far else far).sendall(data)
