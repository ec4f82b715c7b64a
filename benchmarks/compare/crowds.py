"""Filling a hub with running and queued runs, over REST."""

import json
import re
import secrets
import selectors
import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.compare.checks import Check
from benchmarks.compare.servers.hub import HubServer
from benchmarks.compare.viewers import Audience
from benchmarks.compare.wire import PATIENCE, connect, receive, request_head

CLIENTS = 16
QUIET = "echo ready; exec sleep 3600"
_SPEC = json.dumps({"command": "python train.py --lr 0.001", "gpus": 1}).encode()
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def pool_of(gpus: int) -> dict[str, object]:
    return {"nodes": 1, "gpus": gpus, "shared": True}


def start_runs(server: HubServer, count: int, command: str = QUIET, gpus: int = 0) -> list[int]:
    """Their tasks, once each has printed its first line."""
    tasks = [server.start(command, gpus=gpus) for _ in range(count)]
    with closing(Audience([server.view(task) for task in tasks], Check)) as audience:
        audience.await_ready()
    return tasks


def expect_runs(server: HubServer, **counts: int) -> None:
    cluster = server.api.ok("GET", "/cluster")
    if (found := {state: cluster[state] for state in counts}) != counts:
        raise RuntimeError(f"the hub should have {counts}, but has {found}")


class Submitters:
    """CLIENTS users, each with a kept connection and one request at a time. Every run asks for a GPU."""

    def __init__(self, server: HubServer) -> None:
        self._port = server.hub.port
        self._users = {f"user{n}": server.api.as_user(f"user{n}").authorization for n in range(CLIENTS)}

    def submit(self, count: int) -> float:
        """Seconds until that many are accepted. The requests are encoded beforehand."""
        shares = [self._requests(user, len(range(n, count, CLIENTS))) for n, user in enumerate(self._users)]
        with selectors.DefaultSelector() as selector:
            connections, began = [connect(self._port) for _ in shares[:count]], time.perf_counter()
            for connection, requests in zip(connections, shares, strict=False):
                selector.register(connection, selectors.EVENT_READ, (connection, requests, bytearray()))
                connection.sendall(next(requests))
            while selector.get_map():
                if not (events := selector.select(PATIENCE)):
                    raise TimeoutError("a submission got no answer")
                for key, _ in events:
                    connection, requests, answer = key.data
                    answer += receive(connection)
                    if not _is_accepted(answer):
                        continue
                    answer.clear()
                    if request := next(requests, None):
                        connection.sendall(request)
                    else:
                        selector.unregister(connection)
                        connection.close()
        return time.perf_counter() - began

    def _requests(self, user: str, count: int) -> Iterator[bytes]:
        headers = {**self._users[user], "Content-Type": "application/json", "Content-Length": len(_SPEC)}
        host, requests = f"127.0.0.1:{self._port}", []
        for key in (secrets.token_hex(8) for _ in range(count)):
            path = f"/api/v1/sessions/{user}/t{key}/runs"
            # With a key, as the project's own client sends.
            requests.append(request_head("POST", path, host, {**headers, "Idempotency-Key": key}) + _SPEC)
        return iter(requests)


def _is_accepted(answer: bytearray) -> bool:
    """False while it is incomplete."""
    head, found, body = answer.partition(b"\r\n\r\n")
    if not found or ((length := _LENGTH.search(head)) and len(body) < int(length[1])):
        return False
    if not head.startswith(b"HTTP/1.1 201"):
        raise RuntimeError(f"a submission was refused: {bytes(answer)!r}")
    return True
