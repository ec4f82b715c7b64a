"""Accounting, and the jobs that were imported from Slurm."""

import time
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query
from starlette.responses import Response

from hub.model.errors import Refused
from hub.model.units import parse_duration
from hub.model.usage import By
from hub.sessions.accounting import JobPage, Usage
from hub.web.api.parameters import After, Limit, TheCaller, TheHub, reply

router = APIRouter(tags=["usage"])

_LAST_MOMENT = 2**33
Moment = Annotated[
    str, Query(max_length=64, description="A date, a time, Unix seconds, or an age such as 7d.")
]
Wanted = Annotated[str, Query(max_length=256, description="Only this one's.")]


@router.get("/usage", response_model=Usage)
async def usage(
    hub: TheHub,
    caller: TheCaller,
    by: By = By.USER,
    since: Moment = "",
    until: Moment = "",
    timezone: Annotated[
        str, Query(max_length=64, description="For days and dates, such as Europe/Oslo.")
    ] = "UTC",
    user: Wanted = "",
    team: Wanted = "",
    pool: Wanted = "",
    gpu_type: Wanted = "",
) -> Response:
    """GPU-seconds held, queue wait and outcomes, from `since` up to but not including `until`."""
    zone, only = _zone(timezone), {By.USER: user, By.TEAM: team, By.POOL: pool, By.GPU_TYPE: gpu_type}
    period = _moment("since", since, zone), _moment("until", until, zone)
    return reply(await hub.accounting.usage(caller, by, *period, zone, {k: v for k, v in only.items() if v}))


@router.get("/imported", response_model=JobPage)
async def list_imported(
    hub: TheHub, caller: TheCaller, user: Wanted = "", limit: Limit = 100, after: After = None
) -> Response:
    """Slurm's jobs that the hub did not submit, one for each start. They can only be read."""
    return reply(await hub.accounting.imported(caller, user or None, after, limit))


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Refused(f"timezone: there is none named {name!r}; give one such as Europe/Oslo") from None


def _moment(key: str, text: str, zone: tzinfo) -> float | None:
    if not text:
        return None
    with suppress(ValueError, OverflowError):
        if text[-1] in "dhms":
            moment = max(0.0, time.time() - parse_duration(text))
        elif "-" in text:
            given = datetime.fromisoformat(text)
            moment = given.replace(tzinfo=given.tzinfo or zone).timestamp()
        else:
            moment = float(text)
        # 2027 and 20270131 are more likely meant as dates than as moments of 1970.
        if 0 <= moment < _LAST_MOMENT and not (text.isdecimal() and 0 < moment < 10**8):
            return moment
    raise Refused(
        f"{key}: should be such as 2027-01-31, 2027-01-31T18:00Z, Unix seconds, or 7d for a week ago"
    )
