"""The stream's socket. It is plain ASGI, because a framework's wrappers would be paid for in every frame."""

import re

from starlette.types import Receive, Scope, Send

from hub.concurrency.together import until_one_fails
from hub.model.errors import NotFound
from hub.model.job import NAME, SessionKey
from hub.sessions.facade import Hub
from hub.web.api.gate import PREFIX
from hub.web.problems import ANSWERABLE, problem_for
from hub.web.sockets import Closed, hold_open, query_of
from hub.web.stream.follower import Follower
from hub.web.stream.frames import FrameCache
from hub.web.stream.request import parse_request

_PATH = re.compile(f"{PREFIX}/sessions/({NAME.pattern})/({NAME.pattern})/stream")


class StreamSocket:
    """It stands behind the gate, which has left the caller in the scope."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._cache = hub, FrameCache()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            follower = await self._follower(scope, send)
        except ANSWERABLE as error:
            await problem_for(error)(scope, receive, send)
        else:
            await hold_open(self._hub.access, scope["caller"], send, _serve(follower, receive))

    async def _follower(self, scope: Scope, send: Send) -> Follower:
        async def send_text(text: str) -> None:
            await send({"type": "websocket.send", "text": text})

        path = _PATH.fullmatch(scope["path"])
        if path is None:
            raise NotFound(f"the only socket under /api/ is {PREFIX}/sessions/USER/TASK/stream")
        key = SessionKey(path[1], path[2])
        scope["caller"].check_owns(key)
        follower = Follower(self._hub.overview, key, parse_request(query_of(scope)), self._cache, send_text)
        await follower.seek()
        return follower


async def _serve(follower: Follower, receive: Receive) -> None:
    async def await_close() -> None:
        while (await receive())["type"] != "websocket.disconnect":
            pass
        raise Closed

    await until_one_fails(follower.follow(), await_close())
