import itertools
import os
import socket
import time
from contextlib import suppress

PATIENCE = 90
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw5").removeprefix("gw")) % 6
# Below the kernel's own range and the local pool's, and apart for each test process.
_FIRST_PORT = 17000 + WORKER * 500
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 500))


def until(condition, what="the condition", timeout=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        now = time.monotonic()
        assert now < deadline, f"gave up waiting for {what}"
        time.sleep(
            min(0.5, 0.05 + 3 * (now - began))
        )  # a costly look must leave the CPU to what it waits for


def free_port():
    """It stays free while its server is down, since nothing else takes ports from this process's range."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
