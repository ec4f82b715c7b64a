"""Snapshot, decide, commit: the loop around the pure planner."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from hub.concurrency.retry import Retry
from hub.concurrency.signal import Signal
from hub.concurrency.together import together
from hub.model.run import Ending, Reason, Run, State, admit, conclude, withdraw
from hub.pool.protocol import Pool, TurnedBack
from hub.scheduling.plan import plan
from hub.scheduling.snapshot import Decisions, Policy, Snapshot, Wait
from hub.scheduling.suspects import Avoidance, Suspects
from hub.sessions.ledger import Ledger
from hub.sessions.roster import Roster
from hub.sessions.setbacks import Setbacks
from hub.store.room import Room

# A plan over more runs and nodes than this would hold the event loop for milliseconds, and gets a thread.
_SMALL = 150
# Runs become overdue, and estimates stale, with nothing else happening.
_LONGEST_REST = 60.0
_PREEMPTED = Ending(State.STOPPED, Reason.PREEMPTED, "the run was preempted, to make room for another")


@dataclass(frozen=True, slots=True)
class Standing:
    """What admission starts from, besides the runs."""

    policy: Policy
    suspects: Mapping[str, Suspects]
    paused: dict[str, str]  # by pool, an administrator's reason


class Admission:
    def __init__(
        self, ledger: Ledger, pools: Mapping[str, Pool], roster: Roster, room: Room, standing: Standing
    ) -> None:
        self._ledger, self._pools, self._roster, self._room = ledger, pools, roster, room
        self.policy, self._suspects, self.paused = standing.policy, standing.suspects, standing.paused
        self._wake, self._setbacks = asyncio.Event(), Setbacks()
        self.planned = Signal()
        self._plans = {name: Decisions() for name in pools}
        for run in ledger.runs.values():
            self._setbacks.note(None, run)
        ledger.listeners.append(self._on_run_changed)

    def wake(self) -> None:
        self._wake.set()

    def wait_of(self, run: Run) -> Wait | None:
        """None unless the run is queued. It has no reason until it has been found unable to start at once."""
        position = self._ledger.queue.position(run)
        if position is None:
            return None
        pause = self._setbacks.pause(run.id)
        unplanned = Wait(position, pause.reason if pause else None, math.inf)
        return self._plans[run.job.pool].waiting.get(run.id, unplanned)

    def planned_order(self, pool: str) -> list[str]:
        """The runs that have come since the latest plan are last."""
        return list(dict.fromkeys([*self._plans[pool].waiting, *self._ledger.queue.in_order(pool)]))

    def avoided(self, pool: str) -> Mapping[str, Avoidance]:
        return self._suspects[pool].avoided(self._pools[pool].nodes(), time.time())

    def latest_end(self, run: Run) -> float:
        """A run that was admitted while another waited must leave that one's reserved nodes in time."""
        nodes, times = {rank.node for rank in run.ranks}, [math.inf]
        for reservation in self._plans[run.job.pool].reservations:
            waiting = self._ledger.runs.get(reservation.run_id)
            if waiting and waiting.created_at < (run.admitted_at or 0) and nodes & reservation.nodes:
                times.append(reservation.at)
        return min(times)

    async def turn_back(self, run: Run, why: TurnedBack) -> None:
        self._setbacks.add(run, why)
        await self._ledger.change(run, withdraw)

    async def serve(self) -> NoReturn:
        retry = Retry("admitting runs")
        with self._room.changed.heard_by(self.wake):
            while True:
                self._wake.clear()
                try:
                    for pool in self._pools:
                        await self._cycle(pool)
                    retry.succeeded()
                except Exception as error:
                    await asyncio.sleep(retry.failed(error))
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._seconds_to_next_try()):
                        await self._wake.wait()

    def _on_run_changed(self, old: Run | None, new: Run) -> None:
        self._setbacks.note(old, new)
        if new.ended and old and not old.ended:
            self._suspects[new.job.pool].note(new)
        if self._roster.note(old, new):
            self.wake()

    def _seconds_to_next_try(self) -> float | None:
        if not len(self._ledger.queue):
            return None
        times = [decisions.again_at for decisions in self._plans.values()]
        times += [each.until for pool in self._pools for each in self.avoided(pool).values()]
        return min(_LONGEST_REST, min(times) - time.time())

    async def _cycle(self, pool: str) -> None:
        refused: dict[str, str] = {}
        snapshot, began = await self._snapshot(pool, refused), time.time()
        if snapshot is None:
            decisions, large = Decisions(), False
        elif large := len(snapshot.queue) + len(snapshot.running) + len(snapshot.nodes) > _SMALL:
            decisions = await asyncio.to_thread(plan, snapshot, began)
        else:
            decisions = plan(snapshot, began)
        took = time.time() - began
        decisions.refused |= refused
        self._plans[pool] = decisions
        if decisions.waiting:
            self.planned.fire()
        if pool not in self.paused:  # a pause may have come while the thread was at work
            await self._commit(decisions)
        if large:  # planning gets at most a third of the time, however fast requests come
            await asyncio.sleep(min(1.0, 2 * took))

    async def _snapshot(self, name: str, refused: dict[str, str]) -> Snapshot | None:
        queue = await self._roster.queue(name, refused)
        if not queue:
            return None
        pool, now = self._pools[name], time.time()
        taken = pool.used(self._roster.holders[name].keys())
        return Snapshot(
            nodes=pool.nodes(),
            queue=self._setbacks.applied_to(queue),
            running=self._roster.running(name),
            tenants=taken.staying,
            leaving=taken.leaving,
            avoided=frozenset(self.avoided(name)),
            usage=self._roster.usage.at(now),
            policy=self.policy,
            claims=self._plans[name].claims,
            closed=self._why_closed(name),
        )

    def _why_closed(self, pool: str) -> str | None:
        if pool in self.paused:
            return f"waiting because an administrator has paused admission: {self.paused[pool]}".rstrip(": ")
        if problem := self._pools[pool].problem():
            return f"waiting for the pool {pool}: {problem}"
        problem = self._room.problem()
        return problem and f"waiting for room: {problem}"

    async def _commit(self, decisions: Decisions) -> None:
        now = time.time()
        steps: dict[str, Callable[[Run], Run]] = {
            **{run_id: partial(admit, placement=at, now=now) for run_id, at in decisions.admitted.items()},
            **dict.fromkeys(
                decisions.evicted, lambda run: conclude(run, _PREEMPTED, now) if run.admitted else run
            ),
        }
        for run_id, reason in decisions.refused.items():
            steps[run_id] = partial(conclude, ending=Ending(State.FAILED, Reason.REJECTED, reason), now=now)
        runs = self._ledger.runs
        await together(
            [self._ledger.change(runs[each], step) for each, step in steps.items() if each in runs]
        )
