"""Downloading a log."""

import re
from typing import Annotated

from fastapi import APIRouter, Header, Query
from starlette.responses import Response, StreamingResponse

from hub.model.errors import Gone, NotFound
from hub.web.api.parameters import SESSION, OwnSession, RunNumber, TheHub
from hub.web.problems import problem

router = APIRouter(tags=["sessions"])

_ONE_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


class _Bytes(StreamingResponse):
    media_type = "application/octet-stream"


@router.get(
    f"{SESSION}/log", response_class=_Bytes, status_code=200, responses={206: {"description": "The range."}}
)
async def download_log(
    hub: TheHub,
    key: OwnSession,
    run: RunNumber = None,
    rank: Annotated[int | None, Query(ge=0, description="By default the lead.")] = None,
    wanted: Annotated[str, Header(alias="Range")] = "",
) -> Response:
    """A rank's exact bytes so far, markers included."""
    found = await hub.overview.get(key, run)
    if rank is not None and rank >= len(found.job.ranks):
        raise NotFound(f"run {found.number} of {key} has {len(found.job.ranks)} ranks, numbered from 0")
    rank = found.job.lead if rank is None else rank
    if found.logs_removed:
        raise Gone(f"the log of run {found.number} of {key} is gone: {found.ranks[rank].gap}")
    log = hub.overview.log(found, rank)
    size, part = log.size, _range(wanted, log.size)
    if part is not None and not part:
        return problem(416, f"the log has {size} bytes", {"Content-Range": f"bytes */{size}"})
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Length": str(size if part is None else len(part)),
        "Content-Disposition": f'attachment; filename="{key.task}-run{found.number}-rank{rank}.log"',
        "Content-Security-Policy": "sandbox",
    }
    if part is None:
        return _Bytes(log.chunks(0, size), headers=headers)
    return _Bytes(
        log.chunks(part.start, part.stop),
        206,
        {**headers, "Content-Range": f"bytes {part.start}-{part.stop - 1}/{size}"},
    )


def _range(header: str, size: int) -> range | None:
    """None for a header that is to be ignored, as HTTP allows for several ranges or a malformed one."""
    match = _ONE_RANGE.fullmatch(header.strip())
    first, last = match.groups() if match else ("", "")
    if not first:
        return range(max(0, size - int(last)), size) if last else None
    if last and int(last) < int(first):
        return None
    return range(int(first), min(size, int(last) + 1) if last else size)
