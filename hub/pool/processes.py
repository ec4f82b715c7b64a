"""Channels to processes and ports of this machine."""

import asyncio
import fcntl
import os
import signal
import struct
import termios
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from hub.model.errors import NotListening, Unavailable, describe
from hub.pool.channels import Channel, Exit, Opening

_CHUNK = 2**18
_PIPE = asyncio.subprocess.PIPE


class Streams:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def read(self) -> bytes:
        return await self._reader.read(_CHUNK)

    async def write(self, data: bytes) -> None:
        try:
            self._writer.write(data)
            await self._writer.drain()
        except (OSError, RuntimeError) as error:  # uvloop raises the latter on a closed transport
            raise Unavailable(f"the other end has closed: {describe(error)}") from None

    async def resize(self, columns: int, rows: int) -> None:
        """It is no terminal."""

    async def exit(self) -> Exit:
        return Exit(0, "")


class _Process(Streams):
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout and process.stdin
        super().__init__(process.stdout, process.stdin)
        self._process = process
        self.complaint = asyncio.create_task(self._last_of_stderr())

    async def exit(self) -> Exit:
        return Exit(await self._process.wait(), (await self.complaint).decode(errors="replace").strip())

    async def _last_of_stderr(self) -> bytes:
        said = b""
        while self._process.stderr and (data := await self._process.stderr.read(_CHUNK)):
            said = (said + data)[-500:]
        return said


class _Terminal:
    def __init__(self, process: asyncio.subprocess.Process, master: int) -> None:
        self._process, self._master = process, master
        os.set_blocking(master, False)

    async def read(self) -> bytes:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        while True:
            try:
                return os.read(self._master, _CHUNK)
            except BlockingIOError:
                if self._process.returncode is not None:  # what it left in the background keeps it open
                    return b""
            except OSError:
                return b""
            readable.clear()
            loop.add_reader(self._master, readable.set)
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await readable.wait()
            finally:
                loop.remove_reader(self._master)

    async def write(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._master, data) :]
            except BlockingIOError:
                await asyncio.sleep(0.01)
            except OSError:  # it has ended, as `read` will tell
                return

    async def resize(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    async def exit(self) -> Exit:
        code = await self._process.wait()
        return Exit(code if code >= 0 else 128 - code, "")


@asynccontextmanager
async def process(
    command: Sequence[str], workdir: Path, variables: Mapping[str, str]
) -> AsyncIterator[Channel]:
    child = await asyncio.create_subprocess_exec(
        *command, stdin=_PIPE, stdout=_PIPE, stderr=_PIPE, cwd=workdir, env=variables, start_new_session=True
    )
    channel = _Process(child)
    try:
        yield channel
    finally:
        channel.complaint.cancel()
        _signal(child, signal.SIGKILL)
        assert child.stdin
        child.stdin.close()
        with suppress(OSError):
            while await channel.read():  # its pipe is closed only at its end
                pass


def script_on(folder: Path, script: str, arguments: Sequence[str]) -> Opening:
    """One of the hub's own scripts, with the folder as $1."""
    command = "sh", "-c", script, "sh", str(folder), *arguments
    return process(command, Path("/"), {"PATH": os.environ.get("PATH", os.defpath)})


@asynccontextmanager
async def terminal(
    command: Sequence[str], workdir: Path, variables: Mapping[str, str]
) -> AsyncIterator[Channel]:
    """Closing it hangs up, as does the hub's own end."""
    master, slave = os.openpty()
    with open(master, "rb", buffering=0):
        with open(slave, "rb", buffering=0):
            child = await asyncio.create_subprocess_exec(
                "setsid",
                "--ctty",
                *command,
                stdin=slave,
                stdout=slave,
                stderr=slave,
                cwd=workdir,
                env=variables,
            )
        try:
            yield _Terminal(child, master)
        finally:
            _signal(child, signal.SIGHUP)


@asynccontextmanager
async def port(number: int) -> AsyncIterator[Channel]:
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", number)
    except OSError:
        raise NotListening(f"nothing listens on port {number}") from None
    with closing(writer):
        yield Streams(reader, writer)


def _signal(child: asyncio.subprocess.Process, signum: int) -> None:
    if child.returncode is None:
        with suppress(OSError):
            os.killpg(child.pid, signum)
