"""Lets a run's owner, and nobody else, through to its JupyterLab. After the head it only carries bytes."""

import asyncio
import ssl
from contextlib import suppress
from typing import NoReturn
from urllib.parse import parse_qs, urlsplit

import h11
from starlette.requests import cookie_parser

from hub.concurrency.together import until_one_fails
from hub.model.errors import Forbidden, HubError, NotFound, NotListening, SettingsError, Unavailable
from hub.model.run import Run
from hub.pool.channels import Channel
from hub.sessions.access import Caller
from hub.sessions.facade import Hub
from hub.settings.server import origin_of
from hub.web.notebooks import heads
from hub.web.notebooks.passes import Passes
from hub.web.peers import Peers, bearer_token
from hub.web.problems import status_of
from hub.web.server import listen
from hub.web.sockets import Closed

_COOKIE = "trainhub_notebook"
_HEAD_SECONDS = 30


class Notebooks:
    """It listens only once there is a debug run."""

    def __init__(self, hub: Hub, peers: Peers, hub_url: str, port: int, tls: ssl.SSLContext | None) -> None:
        self._hub, self._peers, self._tls, self._passes = hub, peers, tls, Passes(hub.sign)
        self._hub_url = urlsplit(hub.settings.server.url or hub_url)
        self._port = port + 1 if hub.settings.debug.port is None else hub.settings.debug.port
        self._server: asyncio.Server | None = None
        self._opening = asyncio.Lock()
        self._visits: set[asyncio.Task[None]] = set()

    async def serve(self) -> NoReturn:
        try:
            if self._hub.reaching.debug_runs():
                with suppress(Unavailable):  # whoever asks for a link is told why
                    await self._open()
            while True:
                await asyncio.Event().wait()
        finally:
            if self._server:
                self._server.close()
            for visit in self._visits:
                visit.cancel()

    async def link(self, run: Run, caller: Caller) -> str:
        await self._open()
        return f"{self._origin(run)}/{run.id}/enter?ticket={self._passes.issue('ticket', run.id, caller)}"

    async def _open(self) -> None:
        async with self._opening:
            if self._server is None:
                try:
                    listener = listen(self._hub.settings.server.host, self._port, "debug.port")
                except SettingsError as error:
                    raise Unavailable(str(error)) from None
                self._port = listener.getsockname()[1]
                self._server = await asyncio.start_server(self._on_visit, sock=listener, ssl=self._tls)

    def _origin(self, run: Run) -> str:
        if url := self._hub.settings.debug.url:
            return url.rstrip("/").replace("{run}", run.id)
        host = self._hub_url.hostname or ""
        return f"{self._hub.settings.server.scheme}://{f'[{host}]' if ':' in host else host}:{self._port}"

    def _on_visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        visit = asyncio.create_task(self._visit(reader, writer))
        self._visits.add(visit)
        visit.add_done_callback(self._visits.discard)

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await asyncio.wait_for(reader.readuntil(heads.END), _HEAD_SECONDS)
            await self._answer(heads.parse_request(head), reader, writer)
        except NotListening:
            writer.write(
                heads.own_answer(503, "JupyterLab is starting. This page reloads by itself.", refresh="1")
            )
        except HubError as error:
            if not writer.is_closing():
                writer.write(heads.own_answer(status_of(error), str(error)))
        except (Closed, OSError, RuntimeError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            pass
        finally:
            writer.close()

    async def _answer(
        self, request: h11.Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        path, _, query = request.target.decode("latin-1").partition("?")
        run_id, _, rest = path.removeprefix("/").partition("/")
        run = self._hub.reaching.with_id(run_id)
        if run is None:
            raise NotFound("there is no such notebook; its run may have ended")
        self._check_origin(request, run)
        local = self._peers.is_loopback(
            {"client": writer.get_extra_info("peername"), "headers": request.headers}
        )
        ticket = parse_qs(query).get("ticket", [""])[0] if rest == "enter" else None
        caller = await self._caller(request, run, ticket, local)
        run = await self._hub.reaching.notebook_run(run.key, caller)
        if ticket is not None:
            secure = "; Secure" if self._origin(run).startswith("https") else ""
            cookie = f"{_COOKIE}={self._passes.issue('cookie', run.id, caller)}; Path=/{run.id}/"
            writer.write(
                heads.own_answer(
                    303, location=f"/{run.id}/lab", set_cookie=f"{cookie}; HttpOnly; SameSite=Lax{secure}"
                )
            )
            return
        if request.method not in (b"GET", b"HEAD"):
            self._hub.reaching.note_use(run)
        async with self._hub.access.while_valid(caller), self._hub.reaching.notebook(run) as channel:
            await channel.write(heads.passed_in(request, self._hub.reaching.notebook_token(run)))
            await until_one_fails(_inwards(reader, channel), _outwards(channel, writer, request))

    def _check_origin(self, request: h11.Request, run: Run) -> None:
        """The hub adds the notebook's secret to a request, so the notebook itself checks nothing more."""
        own, origin = urlsplit(self._origin(run)), heads.header(request, b"origin")
        if (
            "{run}" in (self._hub.settings.debug.url or "")
            and heads.header(request, b"host").lower() != own.netloc.lower()
        ):
            raise Forbidden(f"this notebook is served only at {own.geturl()}")
        with suppress(ValueError):
            if not origin or origin_of(origin) == origin_of(own.geturl()):
                return
        raise Forbidden("the page's Origin is not the notebook's own (debug.url)")

    async def _caller(self, request: h11.Request, run: Run, ticket: str | None, local: bool) -> Caller:
        if ticket is None and (token := bearer_token({"headers": request.headers})) is not None:
            return await self._hub.access.sign_in(token, local)
        cookie = cookie_parser(heads.header(request, b"cookie")).get(_COOKIE, "")
        kind, text = ("cookie", cookie) if ticket is None else ("ticket", ticket)
        caller = self._passes.holder(kind, run.id, text, local)
        await self._hub.access.check_still_valid(caller)
        return caller


async def _inwards(reader: asyncio.StreamReader, channel: Channel) -> None:
    with suppress(Unavailable):  # the other direction tells why
        while data := await reader.read(2**16):
            await channel.write(data)
        raise Closed


async def _outwards(channel: Channel, writer: asyncio.StreamWriter, request: h11.Request) -> None:
    data = b""
    while heads.END not in data:
        if len(data) > heads.LONGEST or not (more := await channel.read()):
            raise Unavailable("the notebook gave no answer")
        data += more
    head, _, data = data.partition(heads.END)
    writer.write(heads.passed_out(head, request) + data)
    try:
        while data := await channel.read():
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()
    raise Closed
