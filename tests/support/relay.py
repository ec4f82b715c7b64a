import socket
from contextlib import suppress
from select import select

from tests.support.listener import Listener, hang_up


class Relay(Listener):
    """A proxy on loopback, as bad as a test wants it.

    It drops a connection that is silent for `idle` seconds, or has carried `allowance()` bytes to its client.
    """

    def __init__(self, port, idle=None, allowance=lambda: float("inf")):
        self._port, self._idle, self._allowance = port, idle, allowance
        super().__init__()
        self.frozen = set()

    def cut(self):
        for near in self.connections:
            hang_up(near)

    def freeze(self):
        """The present connections carry nothing any more, and nobody is told."""
        self.frozen.update(self.connections)

    def carry(self, near):
        left = self._allowance()
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            while left > 0 and (ready := select([near, far], [], [], self._idle)[0]):
                for source in ready:
                    if not (data := source.recv(min(left, 2**16) if source is far else 2**16)):
                        return
                    left -= len(data) if source is far else 0
                    if near not in self.frozen:
                        (near if source is far else far).sendall(data)
