"""Snapshot, decide, commit: the loop around the pure planner."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

from hub.concurrency.retry import Retry
from hub.concurrency.together import together
from hub.model.errors import Refused
from hub.model.nodes import Resources
from hub.model.run import Ending, Reason, Run, State, admit, conclude, withdraw
from hub.model.units import show_duration
from hub.pool.protocol import Pool, TurnedBack
from hub.scheduling.plan import Candidate, Decisions, Pause, Snapshot, plan
from hub.scheduling.suspects import Avoidance, Suspects
from hub.sessions.ledger import Ledger
from hub.store.room import Room

_BEHIND = "waiting behind earlier runs in the queue"
_LONGEST_PAUSE = 30.0
# A run that is turned back this often for a reason of its own stops holding up the queue.
_BLOCKING_SETBACKS = 3


@dataclass(frozen=True, slots=True)
class _Setback:
    count: int
    pause: Pause


class Admission:
    def __init__(
        self, ledger: Ledger, pools: Mapping[str, Pool], room: Room, suspects: Mapping[str, Suspects]
    ) -> None:
        self._ledger, self._pools, self._room, self._suspects = ledger, pools, room, suspects
        self._next_try = math.inf
        self._wake = asyncio.Event()
        self._planned_at = 0.0
        self._unplanned: set[str] = set()
        self._reasons: dict[str, str] = {}
        self._setbacks: dict[str, _Setback] = {}
        ledger.listeners.append(self._on_run_changed)

    def wake(self) -> None:
        self._wake.set()

    def why_waiting(self, run: Run) -> str | None:
        """None unless the run is queued and has been found unable to start at once."""
        if run.state is not State.QUEUED or run.id in self._unplanned:
            return None
        if problem := self._pools[run.job.pool].problem():
            return f"waiting for the pool {run.job.pool}: {problem}"
        if problem := self._room.problem():
            return f"waiting for room: {problem}"
        setback = self._setbacks.get(run.id)
        return self._reasons.get(run.id, setback.pause.reason if setback else _BEHIND)

    def avoided(self, pool: str) -> Mapping[str, Avoidance]:
        return self._suspects[pool].avoided(self._pools[pool].nodes(), time.time())

    async def turn_back(self, run: Run, why: TurnedBack) -> None:
        count = self._setbacks[run.id].count + 1 if run.id in self._setbacks else 1
        until = time.time() + min(_LONGEST_PAUSE, 2 ** min(count - 1, 10))
        pause = Pause(until, str(why), blocks=why.in_line or count < _BLOCKING_SETBACKS)
        self._setbacks[run.id] = _Setback(count, pause)
        await self._ledger.change(run, withdraw)

    async def serve(self) -> NoReturn:
        with self._room.changed.heard_by(self.wake):
            await self._plan_for_ever()

    async def _plan_for_ever(self) -> NoReturn:
        retry = Retry("admitting runs")
        while True:
            self._wake.clear()
            try:
                await self._cycle()
                retry.succeeded()
            except Exception as error:
                await asyncio.sleep(retry.failed(error))
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds_to_next_try()):
                    await self._wake.wait()

    def _on_run_changed(self, old: Run | None, new: Run) -> None:
        if old is None and new.state is State.QUEUED:
            self._unplanned.add(new.id)
        if new.ended and old and not old.ended:
            self._suspects[new.job.pool].note(new)
        if new.ended or new.placed:
            self._setbacks.pop(new.id, None)
        if old and old.placed and new.settled:
            self._shorten_pauses()
        if not new.admitted:
            self.wake()

    def _shorten_pauses(self) -> None:
        """A run has left, and may have freed the quota or the addresses that others were turned back for."""
        soon = time.time() + 0.5
        for run_id, setback in self._setbacks.items():
            if setback.pause.until > soon:
                self._setbacks[run_id] = _Setback(1, replace(setback.pause, until=soon))

    def _seconds_to_next_try(self) -> float | None:
        ends = [self._next_try, *(setback.pause.until for setback in self._setbacks.values())]
        ends += [each.until for pool in self._pools for each in self.avoided(pool).values()]
        return min(
            (end - self._planned_at for end in ends if self._planned_at < end < math.inf), default=None
        )

    async def _cycle(self) -> None:
        self._planned_at, self._next_try = time.time(), math.inf
        planned, decisions = set(self._unplanned), Decisions()
        for name, pool in self._pools.items() if len(self._ledger.queue) else ():
            if pool.problem() is None and self._room.problem() is None:
                queue = self._queue(name, decisions)
                snapshot = Snapshot(pool.nodes(), self.used(name), queue, self.avoided(name).keys())
                _add(decisions, plan(snapshot, self._planned_at))
        await self._commit(decisions)
        news = planned | {run_id for run_id, _ in self._reasons.items() ^ decisions.waiting.items()}
        self._reasons = decisions.waiting
        self._unplanned -= planned
        for run_id in news:
            if run := self._ledger.runs.get(run_id):
                self._ledger.signal(run.key).fire()

    async def _commit(self, decisions: Decisions) -> None:
        now = time.time()
        steps = {run_id: partial(admit, placement=at, now=now) for run_id, at in decisions.admitted.items()}
        for run_id, reason in decisions.refused.items():
            steps[run_id] = partial(conclude, ending=Ending(State.FAILED, Reason.REJECTED, reason), now=now)
        await together(
            [self._ledger.change(self._ledger.runs[run_id], step) for run_id, step in steps.items()]
        )

    def used(self, pool: str) -> Mapping[str, Resources]:
        """An admitted run counts by its placement, which is known before the pool shows anything of it."""
        own = {run_id: run for run_id, run in self._ledger.admitted.items() if run.job.pool == pool}
        used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for node, resources in self._pools[pool].used(own.keys()).items():
            used[node].update(resources)
        for run in own.values():
            for rank in run.ranks:
                used[rank.node].update(rank.resources)
        return used

    def _queue(self, pool: str, decisions: Decisions) -> Iterator[Candidate]:
        for run in (self._ledger.runs[run_id] for run_id in self._ledger.queue.in_order(pool)):
            try:
                needs = self._pools[pool].needs(run.job)
            except Refused as refusal:  # the settings have changed since it was accepted
                decisions.refused[run.id] = str(refusal)
            else:
                failed_on = run.history.failed_on if run.history and not needs[0].tied else ()
                yield Candidate(run.id, needs, run.vetted, self._pause(run), failed_on)

    def _pause(self, run: Run) -> Pause | None:
        if run.history and run.not_before > self._planned_at:
            self._next_try = min(self._next_try, run.not_before)
            why = f"waiting {show_duration(run.history.delay)} before retry {run.history.retries}"
            return Pause(run.not_before, why, blocks=False)
        setback = self._setbacks.get(run.id)
        if not run.occupies_pool:
            return setback.pause if setback else None
        pause = setback.pause if setback else Pause(0, "waiting for its earlier pods to go")
        return replace(pause, until=math.inf)


def _add(total: Decisions, part: Decisions) -> None:
    total.admitted.update(part.admitted)
    total.waiting.update(part.waiting)
    total.refused.update(part.refused)
