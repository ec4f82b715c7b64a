"""Following a session's stream through any number of broken connections."""

import base64
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hub.client.errors import ApiError, Unreachable
from hub.client.events import End, Event, Gap, Log, Offline, StateChange, session_from
from hub.client.receiving import frames
from hub.client.transport import Transport
from hub.model.report import Session

_SOUND_SECONDS = 2.0  # a connection that ends sooner, with no log, counts as a failed try


class Position:
    """Turns frames into events, and always knows what to ask for in order to go on exactly. Pure."""

    def __init__(self, run: int | None, tail: int | None, ranks: Iterable[int] | None, so_far: bool) -> None:
        self._run, self._tail, self._so_far = run, tail, so_far
        self._ranks = None if ranks is None else ",".join(map(str, ranks)) or "none"
        self._session: Session | None = None
        self._offsets: dict[int, int] = {}
        self._gaps: set[int] = set()
        self.finished = False

    def query(self) -> dict[str, Any]:
        offsets = ",".join(f"{rank}:{offset}" for rank, offset in self._offsets.items())
        return {
            "run": self._run,
            "from": offsets or None,
            "tail": self._tail,
            "ranks": self._ranks,
            "so_far": 1 if self._so_far else None,
        }

    def take(self, frame: Mapping[str, Any]) -> Event | None:
        match frame["type"]:
            case "state":
                return self._on_state(session_from(frame["session"]))
            case "position":
                self._offsets = {int(rank): offset for rank, offset in frame["offsets"].items()}
                self._tail = None
            case "caught_up":
                self.finished = True
            case "log":
                self._offsets[frame["rank"]] = frame["end"]
                data = base64.b64decode(frame["data"]) if "data" in frame else frame["text"].encode()
                return Log(
                    frame["run"],
                    frame["rank"],
                    frame["offset"],
                    frame["end"],
                    frame["at"],
                    frame["text"],
                    data,
                )
            case "gap" if frame["rank"] not in self._gaps:
                self._gaps.add(frame["rank"])
                return Gap(frame["run"], frame["rank"], frame["offset"], frame["detail"])
            case "end" if self._session:
                ended, self._session, self._offsets, self._gaps = self._session, None, {}, set()
                self._run, self.finished = frame["next_run"], self._so_far or frame["next_run"] is None
                return End(ended)
        return None

    def _on_state(self, session: Session) -> StateChange:
        if self._session and self._session.run and self._session.run_id != session.run_id:
            raise ApiError(404, f"the session {session.user}/{session.task} has been deleted")
        self._session, self._run = session, session.run or 1
        if not session.run:
            self._tail = None
        return StateChange(session)


def follow(transport: Transport, path: str, position: Position) -> Iterator[Event]:
    failures = 0
    while True:
        opened_at = None
        try:
            for frame in frames(transport, transport.address(path, position.query())):
                opened_at = opened_at or time.monotonic()
                failures = 0 if frame["type"] == "log" else failures
                if event := position.take(frame):
                    yield event
                if position.finished:
                    return
        except Unreachable as error:
            failures = 1 if opened_at and time.monotonic() - opened_at > _SOUND_SECONDS else failures + 1
            if failures == 2:  # a break that the first try mends is not worth a word
                yield Offline(str(error))
            time.sleep(min(1.0, 0.05 * (failures - 1)))
