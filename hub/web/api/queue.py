"""The queue, and what administrators can do to it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import Field
from starlette.responses import Response

from hub.model.report import Session
from hub.sessions.overview import Queue
from hub.sessions.spec import Priority
from hub.settings.section import Name, Section
from hub.web.api.parameters import SESSION, OwnSession, TheCaller, TheHub, administrators_only, reply

router = APIRouter(tags=["queue"])
_FOR_ADMINISTRATORS = [Depends(administrators_only)]


class NewPriority(Section):
    priority: Priority


class Resumption(Section):
    pool: Name | None = Field(None, description="By default all.")


class Suspension(Resumption):
    reason: str = Field("", max_length=256, description="Shown to those who wait.")


@router.get("/queue", response_model=Queue)
async def show_queue(
    hub: TheHub, caller: TheCaller, pool: str | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> Response:
    """The caller's waiting runs, or for an administrator everyone's, by pool and position."""
    return reply(hub.overview.queue(caller, hub.steering.pools_named(pool), limit))


@router.post("/queue/pause", status_code=204, dependencies=_FOR_ADMINISTRATORS)
async def pause(hub: TheHub, wish: Suspension | None = None) -> None:
    """Admit no more runs. Active ones go on, and new ones are still queued."""
    await hub.steering.pause(wish.pool if wish else None, wish.reason if wish else "")


@router.post("/queue/resume", status_code=204, dependencies=_FOR_ADMINISTRATORS)
async def resume(hub: TheHub, wish: Resumption | None = None) -> None:
    await hub.steering.resume(wish.pool if wish else None)


@router.post(f"{SESSION}/priority", response_model=Session, dependencies=_FOR_ADMINISTRATORS)
async def set_priority(hub: TheHub, key: OwnSession, wish: NewPriority) -> Response:
    """Change a waiting run's priority."""
    return reply(hub.overview.describe(await hub.steering.set_priority(key, wish.priority)))
