"""Calls to slurmrestd."""

import asyncio
import base64
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp
import orjson

from hub.model.errors import Unavailable, describe
from hub.model.report import timestamp
from hub.settings.slurm import SlurmPoolSettings
from hub.slurm.records import FORGOTTEN, JobRequest, Partition, SlurmJob, SlurmNode
from hub.slurm.versions import Json, version_named

T = TypeVar("T")

SUBMIT_SECONDS = 15.0
_READ_SECONDS = 60.0
_NO_SUCH_JOB, _ALREADY_DONE, _EMPTY = 2017, 2021, 9003
# slurmctld's answers about a request, as opposed to faults on the way to it.
_VERDICTS = range(2000, 3000)


class Declined(Unavailable):
    """Slurm has understood the request, and said no."""

    def __init__(self, code: int, words: str) -> None:
        super().__init__(words)
        self.code = code


class NoSuchRoute(Unavailable):
    pass


class Rest:
    """Every call may raise Unavailable. The token is read anew for each, so that it can be rotated."""

    def __init__(self, name: str, settings: SlurmPoolSettings) -> None:
        self._settings, self._key = settings, f"pools.{name}"
        self._version = version_named(settings.api_version, f"{self._key}.api_version")
        # Not closed after each call, since slurmrestd garbles its answer to `Connection: close`.
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(keepalive_timeout=1))

    async def close(self) -> None:
        await self._session.close()

    async def user(self) -> str:
        return (await self._credentials())[0]

    async def jobs(self) -> list[SlurmJob]:
        return await self._list(self._version.path("jobs"), "jobs", self._version.job)

    async def job(self, job_id: int) -> SlurmJob:
        try:
            found = await self._list(self._version.path(f"job/{job_id}"), "jobs", self._version.job)
        except Declined as answer:
            if answer.code != _NO_SUCH_JOB:
                raise
            return SlurmJob(job_id, FORGOTTEN)
        if not found:
            raise Unavailable(f"slurmrestd gave an empty answer about the job {job_id}")
        return found[0]

    async def nodes(self) -> list[SlurmNode]:
        return await self._list(self._version.path("nodes"), "nodes", self._version.node)

    async def partitions(self) -> list[Partition]:
        return await self._list(self._version.path("partitions"), "partitions", self._version.partition)

    async def history(self, since: float, until: float) -> list[SlurmJob]:
        """Raises NoSuchRoute where slurmrestd has no slurmdbd."""
        return await self._list(self._version.history_path(since, until), "jobs", self._version.past_job)

    async def submit(self, request: JobRequest) -> int:
        body = self._version.submission(request)
        status, reply = await self._exchange("POST", self._version.path("job/submit"), body)
        if not reply.get("job_id"):  # with one, an error only says why the job must wait
            self._check(status, reply)
            raise Unavailable("slurmrestd named no job in its answer")
        return int(reply["job_id"])

    async def set_limit(self, job_id: int, minutes: int) -> None:
        body = self._version.new_limit(minutes)
        self._check(*await self._exchange("POST", self._version.path(f"job/{job_id}"), body))

    async def cancel(self, job_id: int) -> None:
        try:
            self._check(*await self._exchange("DELETE", self._version.path(f"job/{job_id}")))
        except Declined as answer:
            if answer.code not in (_NO_SUCH_JOB, _ALREADY_DONE):
                raise

    async def _list(self, path: str, key: str, read: Callable[[Json], T]) -> list[T]:
        status, reply = await self._exchange("GET", path)
        self._check(status, reply)
        try:
            return await asyncio.to_thread(lambda: list(map(read, reply[key])))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise Unavailable(
                f"slurmrestd's {key} are not as {self._version.name} has them: {error!r}"
            ) from None

    async def _exchange(self, method: str, path: str, body: Json | None = None) -> tuple[int, Json]:
        (user, token), url = await self._credentials(), self._settings.url.rstrip("/")
        headers = {"X-SLURM-USER-NAME": user, "X-SLURM-USER-TOKEN": token}
        timeout = aiohttp.ClientTimeout(_READ_SECONDS if method == "GET" else SUBMIT_SECONDS)
        try:
            async with self._session.request(
                method, url + path, json=body, headers=headers, timeout=timeout, allow_redirects=False
            ) as response:
                status, data = response.status, await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable(f"cannot reach slurmrestd at {url}: {describe(error)}") from None
        with suppress(orjson.JSONDecodeError):
            if isinstance(reply := orjson.loads(data), dict):
                return status, reply
        if status == 404:
            raise NoSuchRoute(
                f"slurmrestd at {url} does not offer {self._version.name} of its REST API, and this trainhub"
                f" speaks no other; start it with `-s {self._version.name}` (Slurm 22.05 to 23.11)"
            )
        return (status if status >= 300 else 502), {}

    def _check(self, status: int, reply: Json) -> None:
        errors = [(code, words) for code, words in self._version.errors(reply) if code != _EMPTY]
        for code, words in errors:
            if code in _VERDICTS:
                raise Declined(code, words)
        if errors or (status >= 300 and not reply.get("errors")):
            raise Unavailable(
                f"slurmrestd answered {errors[0][1] if errors else f'HTTP {status}'!r}: either the token in"
                f" {self._key}.token_file is not valid, or it cannot reach Slurm's own daemons"
            )

    async def _credentials(self) -> tuple[str, str]:
        key = f"{self._key}.token_file"
        try:
            text = await asyncio.to_thread(self._settings.token_file.read_text, errors="replace")
        except OSError as error:
            raise Unavailable(f"{key}: cannot read it: {error.strerror}") from None
        token = text.strip().removeprefix("SLURM_JWT=")
        claims = _claims(token)
        if claims is None:
            raise Unavailable(f"{key}: it holds no JWT; write one with `scontrol token`")
        if isinstance(expiry := claims.get("exp"), int) and 0 < expiry < time.time():
            raise Unavailable(
                f"{key}: the token expired at {timestamp(expiry)}; write a new one with `scontrol token`"
            )
        if not (user := self._settings.user or claims.get("sun") or claims.get("username")):
            raise Unavailable(f"{key}: the token names no user; set {self._key}.user")
        return str(user), token


def _claims(token: str) -> dict[str, Any] | None:
    """Unchecked, since only Slurm has the key."""
    if parts := re.fullmatch(r"[\w-]+\.([\w-]+)\.[\w-]+", token, re.ASCII):
        with suppress(ValueError):
            if isinstance(claims := orjson.loads(base64.urlsafe_b64decode(parts[1] + "==")), dict):
                return claims
    return None
