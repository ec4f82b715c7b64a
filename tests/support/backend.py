import itertools
import json
import socket
import threading
from contextlib import suppress

from tests.support.waiting import free_port, until


class Backend:
    """A classic backend's status listener."""

    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.raw = []
        self._listener = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._serve, args=[self._listener])
        self._thread.start()

    def stop(self):
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self._listener.close()
            self._listener = None

    def _serve(self, listener):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection, suppress(ConnectionError):
                    if data := b"".join(iter(lambda: connection.recv(4096), b"")):
                        self.raw.append(data)

    def messages(self, tid=42):
        return [message for message in map(json.loads, self.raw) if message["tid"] == tid]

    def codes(self, tid=42):
        return [message["statusId"] for message in self.messages(tid)]

    def expect(self, *codes, tid=42, repeats=False):
        """With `repeats`, a message may come twice in a row, as it can after the hub was killed."""

        def heard():
            return [code for code, _ in itertools.groupby(self.codes(tid))] if repeats else self.codes(tid)

        until(
            lambda: len(heard()) >= len(codes) or heard() != list(codes[: len(heard())]), f"statuses {codes}"
        )
        assert heard() == list(codes)

    def run_id(self, tid=42):
        return until(lambda: [m["podName"] for m in self.messages(tid) if m["statusId"] == 5], "status 5")[-1]
