"""Compares what the ledger wants with what the pools show. Recovery after a restart is this same path."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from hub.concurrency.subject import subject
from hub.concurrency.workqueue import WorkQueue
from hub.model.run import Run, release
from hub.pool.protocol import Pool, TurnedBack
from hub.sessions.admission import Admission
from hub.sessions.clocks import Clocks
from hub.sessions.driver import Driver, Surroundings

logger = logging.getLogger("hub")

_WORKERS = 64


class Reconciler:
    def __init__(self, pools: Mapping[str, Pool], admission: Admission, around: Surroundings) -> None:
        self._ledger, self._pools, self._admission, self._around = around.ledger, pools, admission, around
        self._work = WorkQueue("run", self._reconcile, _WORKERS)
        self._tasks = asyncio.TaskGroup()
        self.look_again = self._work.add_after
        self._drivers: dict[str, Driver] = {}
        self._strays: dict[str, str] = {}  # by run id, the pool that shows something which no run claims
        self._ledger.listeners.append(self._on_run_changed)

    async def serve(self) -> None:
        for run in self._ledger.runs.values():
            if run.occupies_pool:
                self._work.add(run.id)
        async with self._tasks as tasks:
            tasks.create_task(self._work.run())
            for name, pool in self._pools.items():
                tasks.create_task(pool.serve(_Events(name, self, self._admission)))

    def seen_in_pool(self, pool: str, run_id: str) -> None:
        run = self._ledger.runs.get(run_id)
        if run is None or not run.occupies_pool:
            self._strays[run_id] = pool
        self._work.add(run_id)

    def _on_run_changed(self, old: Run | None, new: Run) -> None:
        if old is None or old.state is not new.state:
            why = f": {new.ending.detail}" if new.ended and new.ending and new.ending.reason else ""
            logger.info(
                "%s run %d (%s) is %s%s",
                new.key,
                new.number,
                new.id,
                new.state,
                why,
                extra={"about": {**new.identity, "state": new.state}},
            )
        if not new.admitted:
            self._drivers.pop(new.id, None)
        if new.occupies_pool:
            self._work.add(new.id)

    async def _reconcile(self, run_id: str) -> None:
        run = self._ledger.runs.get(run_id)
        subject.set(run.identity if run else {"run_id": run_id})
        if run is None or not run.occupies_pool:
            await self._remove_stray(run_id)
            return
        self._strays.pop(run_id, None)
        pool = self._pools[run.job.pool]
        if run.admitted:
            await self._drive(run, pool)
        elif run.waits_in_pool:
            await self._admission.ask_pool(run)
        elif await pool.release(run_id):
            await self._ledger.change(run, release)

    async def _drive(self, run: Run, pool: Pool) -> None:
        if run.id not in self._drivers:
            clocks = Clocks(partial(self.look_again, run.id))
            self._drivers[run.id] = Driver(run, pool, self._around, clocks, self._tasks)
        try:
            await self._drivers[run.id].step(run)
        except TurnedBack as why:
            logger.info("%s run %d was turned back: %s", run.key, run.number, why)
            await self._admission.turn_back(run, why)

    async def _remove_stray(self, run_id: str) -> None:
        if (pool := self._strays.get(run_id)) and await self._pools[pool].release(run_id):
            self._strays.pop(run_id, None)


@dataclass(frozen=True, slots=True)
class _Events:
    pool: str
    reconciler: Reconciler
    admission: Admission

    def run_changed(self, run_id: str) -> None:
        self.reconciler.seen_in_pool(self.pool, run_id)

    def look_again(self, run_id: str, delay: float) -> None:
        self.reconciler.look_again(run_id, delay)

    def capacity_changed(self) -> None:
        self.admission.wake()
