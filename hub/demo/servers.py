"""The demo's FTP server and backend, both on loopback."""

import asyncio
import json
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import aioftp

HOST = "127.0.0.1"


def _is_no_hang_up(record: logging.LogRecord) -> bool:
    """aioftp's server logs a traceback when a client leaves in the middle of something, as on Ctrl-C."""
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectionError))


@asynccontextmanager
async def ftp_server(root: Path) -> AsyncIterator[str]:
    """Gives the server's URL."""
    for name in ("aioftp.server", "asyncio"):
        logging.getLogger(name).addFilter(_is_no_hang_up)
    password = secrets.token_hex(16)
    server = aioftp.Server([aioftp.User("demo", password, base_path=root)])
    await server.start(HOST, 0)
    try:
        yield f"ftp://demo:{password}@{HOST}:{server.address[1]}/"
    finally:
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                await server.close()


@asynccontextmanager
async def status_listener(heard: list[tuple[int, int]]) -> AsyncIterator[str]:
    """Gives the listener's address, and adds each message's task and status to `heard`."""

    async def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            if data := await reader.read():
                message = json.loads(data)
                heard.append((message["tid"], message["statusId"]))

    async with await asyncio.start_server(on_connection, HOST, 0) as server:
        yield f"{HOST}:{server.sockets[0].getsockname()[1]}"
