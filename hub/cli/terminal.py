"""Joining this terminal to a shell in a rank, and local ports to a rank's."""

import asyncio
import json
import os
import shutil
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from typing import NoReturn

import click
from websockets.asyncio.client import ClientConnection

from hub.client.client import Client, socket_of
from hub.client.errors import ClientError
from hub.client.tunnels import carry

_END_OF_INPUT = b"\x04"
_ANSWER_SECONDS = 5  # the end of a request cannot be passed on, so its answer gets this long


async def run_shell(client: Client, task: str, rank: int, command: str) -> int:
    interactive, (columns, rows) = sys.stdin.isatty() and sys.stdout.isatty(), shutil.get_terminal_size()
    query = {"rank": rank, "command": command or None, "columns": columns, "rows": rows}
    query |= {"term": os.environ.get("TERM") or "xterm"} if interactive else {"term": "dumb", "plain": 1}

    async def feed(socket: ClientConnection) -> None:
        loop = asyncio.get_running_loop()

        def send(message: str | bytes) -> Future[None]:
            return asyncio.run_coroutine_threadsafe(socket.send(message), loop)

        def pass_on_input() -> None:
            last = b"\n"
            with suppress(Exception):  # the socket has closed
                while data := os.read(0, 2**12):
                    send(last := data).result()
                send(_END_OF_INPUT * (1 if last.endswith(b"\n") else 2))

        def resize() -> None:
            size = shutil.get_terminal_size()
            send(json.dumps({"type": "resize", "columns": size.columns, "rows": size.lines}))

        loop.add_signal_handler(signal.SIGWINCH, resize)
        threading.Thread(
            target=pass_on_input, daemon=True
        ).start()  # stdin may be a file, which cannot be polled

    async def show(data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    with _raw_mode(interactive):
        return await carry(*socket_of(client, task, "shell", query), feed, show)


async def forward_port(client: Client, task: str, rank: int, port: int, local_port: int) -> NoReturn:
    async def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def feed(socket: ClientConnection) -> None:
            with suppress(OSError):
                while data := await reader.read(2**16):
                    await socket.send(data)
                await asyncio.sleep(_ANSWER_SECONDS)
            hung_up.set()
            await socket.close()

        async def take(data: bytes) -> None:
            if not writer.is_closing():
                writer.write(data)
                with suppress(OSError):
                    await writer.drain()

        hung_up = asyncio.Event()
        with closing(writer):
            try:
                await carry(*socket_of(client, task, "forward", {"rank": rank, "port": port}), feed, take)
            except ClientError as error:
                if not hung_up.is_set():
                    click.echo(f"trainhub: {error}", err=True)

    try:
        server = await asyncio.start_server(on_connection, "127.0.0.1", local_port)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ClientError(
            f"cannot listen on port {local_port}: {cause}; choose another with --local"
        ) from None
    click.echo(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    click.echo(f"It leads to port {port} of rank {rank} of {task}, until Ctrl-C.", err=True)
    while True:
        await server.serve_forever()


@contextmanager
def _raw_mode(wanted: bool) -> Iterator[None]:
    if not wanted:
        yield
        return
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)  # by default it would drop what has been typed ahead
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
