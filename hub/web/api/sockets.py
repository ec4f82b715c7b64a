"""The sockets under /api/. They are plain ASGI, since a framework's wrappers would cost in every frame."""

import re

from starlette.types import Receive, Scope, Send

from hub.model.errors import NotFound
from hub.model.job import NAME, SessionKey
from hub.sessions.facade import Hub
from hub.web.api.parameters import PREFIX
from hub.web.problems import ANSWERABLE, problem_for
from hub.web.sockets import Work, hold_open
from hub.web.stream.events import open_events
from hub.web.stream.frames import FrameCache
from hub.web.stream.socket import open_stream
from hub.web.tunnels import open_tunnel

_PATH = re.compile(f"{PREFIX}/sessions/({NAME.pattern})/({NAME.pattern})/(stream|shell|forward)")


class SessionSockets:
    """It stands behind the gate, which has left the caller in the scope."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._cache = hub, FrameCache()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            serve = await self._open(scope, receive, send)
        except ANSWERABLE as error:
            await problem_for(error)(scope, receive, send)
        else:
            await hold_open(self._hub.access, scope["caller"], send, serve())

    async def _open(self, scope: Scope, receive: Receive, send: Send) -> Work:
        if scope["path"] == f"{PREFIX}/events":
            return open_events(self._hub, scope, receive, send)
        path = _PATH.fullmatch(scope["path"])
        if path is None:
            raise NotFound(
                f"the sockets are stream, shell and forward, under {PREFIX}/sessions/USER/TASK/,"
                f" and {PREFIX}/events"
            )
        key = SessionKey(path[1], path[2])
        if path[3] == "stream":
            return await open_stream(self._hub, self._cache, key, scope, receive, send)
        return await open_tunnel(self._hub, path[3], key, scope, receive, send)
