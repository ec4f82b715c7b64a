"""Code on its way in, and models on their way out."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Request
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from hub.model.errors import Refused
from hub.sessions.files import Folder
from hub.web.api.attachments import attachment
from hub.web.api.parameters import SESSION, OwnSession, ReadableSession, TheHub, reply
from hub.web.problems import TooSlow

router = APIRouter(tags=["files"])

_SILENCE = 60
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_OR_BYTES: dict[int | str, dict[str, object]] = {
    200: {"content": {"application/octet-stream": _BINARY}},
    206: {"description": "The range."},
}
Archive = Annotated[Literal["tar"] | None, Query(description="The file or the folder as an archive.")]
Listed = Annotated[bool, Query(alias="list", description="List a file too, in place of its bytes.")]
Range = Annotated[str, Header(alias="Range")]
IfRange = Annotated[str | None, Header(alias="If-Range")]


@dataclass(frozen=True, slots=True)
class Upload:
    id: str
    size: int


@router.get(f"{SESSION}/files", response_model=Folder, responses=_OR_BYTES)
async def list_files(
    hub: TheHub,
    key: ReadableSession,
    archive: Archive = None,
    listed: Listed = False,
    wanted: Range = "",
    tag: IfRange = None,
) -> Response:
    """The top of the model volume."""
    return await get_file(hub, key, "", archive, listed, wanted, tag)


@router.get(f"{SESSION}/files/{{path:path}}", response_model=Folder, responses=_OR_BYTES)
async def get_file(
    hub: TheHub,
    key: ReadableSession,
    path: str,
    archive: Archive = None,
    listed: Listed = False,
    wanted: Range = "",
    tag: IfRange = None,
) -> Response:
    """A file of the model volume, or the list of a folder."""
    path = "/".join(part for part in path.split("/") if part not in ("", "."))
    name = path.rpartition("/")[2] or key.task
    found = await hub.files.open(key, path, name if archive else None, listed=listed, resumed=tag)
    if isinstance(found, Folder):
        return reply(found)
    wanted = wanted if tag in (None, found.tag) else ""
    return attachment(f"{name}.tar" if archive else name, found.size, found.chunks, wanted, found.tag)


@router.post(
    f"{SESSION}/uploads",
    status_code=201,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}},
)
async def upload(hub: TheHub, key: OwnSession, request: Request) -> Upload:
    """Store a .tar.gz of code. Any of the user's specs may then name it, in `code.upload`."""
    return Upload(*await hub.uploads.receive(key.user, _body(request)))


async def _body(request: Request) -> AsyncIterator[bytes]:
    chunks = request.stream()
    try:
        while data := await asyncio.wait_for(anext(chunks, b""), _SILENCE):
            yield data
    except TimeoutError:
        raise TooSlow(f"nothing of the body has arrived for {_SILENCE} s") from None
    except ClientDisconnect:
        raise Refused("the body broke off") from None
