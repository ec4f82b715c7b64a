"""What other systems are told about a run."""

from dataclasses import dataclass
from enum import StrEnum

from hub.model.run import Run, State


class Event(StrEnum):
    QUEUED = "queued"
    UP = "up"
    STARTED = "started"
    ENDED = "ended"


@dataclass(frozen=True, slots=True)
class Notice:
    event: Event
    run_id: str
    state: State


def notices_between(old: Run | None, new: Run) -> list[Notice]:
    """One notice for each milestone that `new` has passed and `old` had not."""
    before = _milestones(old) if old else {}
    return [
        Notice(event, new.id, new.state)
        for event, moment in _milestones(new).items()
        if moment is not None and before.get(event) is None
    ]


def _milestones(run: Run) -> dict[Event, float | None]:
    return {
        Event.QUEUED: run.queued_at,
        Event.UP: run.up_at,
        Event.STARTED: run.started_at,
        Event.ENDED: run.ended_at,
    }
