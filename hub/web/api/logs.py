"""Downloading a log."""

from typing import Annotated

from fastapi import APIRouter, Header, Query
from starlette.responses import Response

from hub.model.errors import Gone, NotFound
from hub.web.api.attachments import Attachment, attachment
from hub.web.api.parameters import SESSION, ReadableSession, RunNumber, TheHub

router = APIRouter(tags=["sessions"])


@router.get(
    f"{SESSION}/log",
    response_class=Attachment,
    status_code=200,
    responses={206: {"description": "The range."}},
)
async def download_log(
    hub: TheHub,
    key: ReadableSession,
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
    return attachment(f"{key.task}-run{found.number}-rank{rank}.log", log.size, log.chunks, wanted)
