"""Who may open a classic socket, and what its messages do."""

import asyncio
import logging
import sqlite3
from contextlib import suppress
from urllib.parse import parse_qs

from starlette.types import Receive, Scope, Send
from uvicorn.protocols.utils import ClientDisconnected

from hub.model.errors import HubError, WrongState
from hub.model.job import SessionKey
from hub.sessions.access import Caller
from hub.sessions.service import Sessions
from hub.settings.root import Settings
from hub.web.classic.frames import Code, Frames, NodeLists
from hub.web.classic.messages import Command, Malformed, Order, parse_join, parse_order
from hub.web.classic.viewer import Viewer
from hub.web.peers import Origins, address_of

logger = logging.getLogger("hub")

_POLICY_VIOLATION = 1008


class _NotLetIn(HubError):
    pass


class _Closed(Exception):
    pass


class ClassicSocket:
    """An ASGI application."""

    def __init__(self, settings: Settings, sessions: Sessions, origins: Origins) -> None:
        self._settings, self._sessions, self._origins = settings, sessions, origins
        self._lists = NodeLists(lambda: sessions.nodes(settings.classic_pool))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        try:
            caller = await self._identify(scope)
        except _NotLetIn as refusal:
            logger.warning("refused a socket from %s: %s", address_of(scope), refusal)
            await send({"type": "websocket.http.response.start", "status": 403, "headers": []})
            await send({"type": "websocket.http.response.body", "body": f"{refusal}\n".encode()})
            return
        await send({"type": "websocket.accept"})
        with suppress(_Closed, ClientDisconnected):
            await _Console(self._settings, self._sessions, caller, receive, Frames(send, self._lists)).serve()
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})

    async def _identify(self, scope: Scope) -> Caller:
        address = address_of(scope)
        if not self._origins.allow(scope["headers"]):
            raise _NotLetIn("the page's Origin is neither the hub's own (server.url) nor in server.origins")
        if tokens := parse_qs(scope["query_string"].decode("latin-1")).get("token"):
            if caller := await self._sessions.sign_in(tokens[0], address.is_loopback):
                return caller
            raise _NotLetIn("the token is not valid")
        if not any(address in network for network in self._settings.classic.trusted):
            raise _NotLetIn(f"{address} is not in classic.trusted, and no ?token= was given")
        if self._sessions.is_rank_address(str(address)):
            raise _NotLetIn(f"{address} is a rank's pod, which classic.trusted must not cover")
        return Caller(None, privileged=True, on_loopback=address.is_loopback)


class _Console:
    def __init__(
        self, settings: Settings, sessions: Sessions, caller: Caller, receive: Receive, frames: Frames
    ) -> None:
        self._limits, self._sessions, self._caller = settings.limits, sessions, caller
        self._receive, self._frames = receive, frames

    async def serve(self) -> None:
        """Returns if the first message was no good, and raises when the socket closes."""
        try:
            key, viewer = await self._join()
        except (HubError, sqlite3.Error) as problem:
            await self._complain(problem)
            return
        tasks = [asyncio.create_task(viewer.follow()), asyncio.create_task(self._take_orders(key, viewer))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _join(self) -> tuple[SessionKey, Viewer]:
        try:
            async with asyncio.timeout(self._limits.first_message):
                join = parse_join(await self._next_text())
        except TimeoutError:
            raise Malformed(
                f"no first message came within {self._limits.first_message:g} s (limits.first_message)"
            ) from None
        if not self._caller.may_act_on(join.key):
            raise _NotLetIn(f"the token is for user {self._caller.user}, not for user {join.key.user}")
        viewer = Viewer(self._sessions, join.key, self._frames)
        await viewer.seek(join.run, join.offset)
        if join.fields:
            await self._sessions.remember(join.key, join.fields)
        await viewer.greet()
        return join.key, viewer

    async def _take_orders(self, key: SessionKey, viewer: Viewer) -> None:
        while True:
            try:
                if not await self._obey(key, parse_order(await self._next_text(), key)):
                    await viewer.repeat_state()
            except (HubError, sqlite3.Error) as problem:
                await self._complain(problem)
            await asyncio.sleep(0)  # a burst of messages is already queued, and would hold the loop

    async def _obey(self, key: SessionKey, order: Order) -> bool:
        """False if it changed nothing, and the console should hear the present state again."""
        fields = await self._sessions.remember(key, order.fields)
        match order.command:
            case Command.START:
                return await self._sessions.start(key, self._caller, fields)
            case Command.STOP:
                if not await self._sessions.stop(key):
                    raise WrongState("there is no active run to stop")
            case Command.RESTART:
                await self._sessions.stop(key, give_up=True)
            case Command.RESET:
                return await self._sessions.reset(key)
        return True

    async def _next_text(self) -> str:
        message = await self._receive()
        if message["type"] != "websocket.receive":
            raise _Closed
        text: str | None = message.get("text")
        if text is None:
            raise Malformed("the message is binary; send JSON in a text frame")
        if (size := len(text.encode())) > (most := self._limits.message_bytes):
            raise Malformed(f"the message has {size} bytes, but limits.message_bytes is {most}")
        return text

    async def _complain(self, problem: Exception) -> None:
        if isinstance(problem, sqlite3.Error):
            logger.error("the database failed: %s", problem)
            await self._frames.send(Code.PROBLEM, f"the hub could not store the message: {problem}")
        else:
            await self._frames.send(Code.PROBLEM, str(problem))
