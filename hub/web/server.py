"""The listening socket, and uvicorn on it."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from hub.model.errors import SettingsError
from hub.settings.root import Settings
from hub.settings.server import ServerSettings

_PING_SECONDS = 20.0
_BACKLOG = 4096
# A message up to this many times the limit is read and answered; a larger one closes its socket with 1009.
_OVERSIZE_READ = 4


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command line handles them


def listen(server: ServerSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
    try:
        return socket.create_server(
            (server.host, server.port), family=family, backlog=_BACKLOG, dualstack_ipv6=server.host == "::"
        )
    except OSError as error:
        cause = str(error.strerror or error).partition(" (while")[0]
        raise SettingsError(
            f"server.host and server.port: cannot listen on {server.host}:{server.port}: {cause}"
        ) from None


async def serve_on(listener: socket.socket, application: ASGIApp, settings: Settings) -> None:
    """Until cancelled. Then it closes the sockets with 1012, which tells consoles to come back."""
    server = _Server(
        uvicorn.Config(
            application,
            interface="asgi3",
            http="h11",
            ws="websockets-sansio",
            ws_max_size=settings.limits.message_bytes * _OVERSIZE_READ,
            ws_ping_interval=_PING_SECONDS,
            ws_ping_timeout=None,  # a pong is late whenever a console is behind with its lines
            ws_per_message_deflate=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            backlog=_BACKLOG,
            log_config=None,
            log_level="warning",  # below that it logs each URL, and with it the token
            access_log=False,
            timeout_graceful_shutdown=2,
        )
    )
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
