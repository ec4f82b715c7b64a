"""What following a session yields. Later releases may add kinds, so ignore those that you do not know."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from hub.model.report import Failure, File, QueuePlace, RankReport, Session

T = TypeVar("T", Session, File, Failure, QueuePlace, RankReport)


@dataclass(frozen=True, slots=True)
class StateChange:
    session: Session


@dataclass(frozen=True, slots=True)
class Log:
    """A rank's bytes from `offset` to `end`. `text` may stop mid-line, but never mid-character."""

    run: int
    rank: int
    offset: int
    end: int
    at: float
    text: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Gap:
    """The rank's log may have gone on after `offset`, and that part is lost."""

    run: int
    rank: int
    offset: int
    detail: str


@dataclass(frozen=True, slots=True)
class End:
    """It comes after the run's last Log."""

    session: Session


@dataclass(frozen=True, slots=True)
class Offline:
    """The connection is lost, and the client keeps trying. A StateChange follows when it is back."""

    detail: str


Event = StateChange | Log | Gap | End | Offline


def session_from(given: Mapping[str, Any]) -> Session:
    nested = {
        "queue": given.get("queue") and _known(QueuePlace, given["queue"]),
        "failure": given.get("failure") and _known(Failure, given["failure"]),
        "ranks": [_known(RankReport, rank) for rank in given.get("ranks", ())],
    }
    return _known(Session, {**given, **nested})


def file_from(given: Mapping[str, Any]) -> File:
    return _known(File, given)


def _known(kind: type[T], given: Mapping[str, Any]) -> T:
    """A later hub may send more than this client knows."""
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})
