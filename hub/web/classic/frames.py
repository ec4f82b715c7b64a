"""What a console is sent."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import orjson
from starlette.types import Send

from hub.model.nodes import Node


class Code(IntEnum):
    PROBLEM = -1
    NO_RUN = 0
    TIMED_OUT = 2
    LINE = 3
    ACCEPTED = 10
    WAITING = 11
    STARTED = 12
    ENDED_WELL = 13
    ENDED_BADLY = 14
    RESET = 15


class NodeLists:
    """Every frame carries them, so they are encoded once for as long as the nodes stay the same."""

    def __init__(self, nodes: Callable[[], Sequence[Node]]) -> None:
        self._nodes = nodes
        self._encoded: tuple[Sequence[Node], orjson.Fragment] | None = None

    def encoded(self) -> orjson.Fragment:
        nodes = self._nodes()
        if self._encoded is None or self._encoded[0] is not nodes:
            listed = [node for node in nodes if node.gpu_type is not None]
            lists = {
                "nodesListerName": "".join(f"{node.name}," for node in listed),
                "nodesListerLabel": "".join(f"{node.gpu_type}," for node in listed),
                "nodesListerStatus": "".join("online," if node.online else "offline," for node in listed),
            }
            self._encoded = nodes, orjson.Fragment(orjson.dumps(lists))
        return self._encoded[1]


class Frames:
    """Sending waits for a slow console, which so delays only itself."""

    def __init__(self, send: Send, lists: NodeLists) -> None:
        self._send, self._lists = send, lists

    async def send(self, code: Code, log: str | bytes = "", **more: Any) -> None:
        text = log if isinstance(log, str) else log.decode(errors="replace")
        frame = {"type": code, "content": {"log": text, "resourceInfo": self._lists.encoded(), **more}}
        await self._send({"type": "websocket.send", "text": orjson.dumps(frame).decode()})
