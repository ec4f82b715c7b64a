"""Changing when runs start and end: priorities, pauses and extensions."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from hub.model.deed import Deed
from hub.model.errors import Refused, WrongState
from hub.model.job import SessionKey
from hub.model.report import timestamp
from hub.model.run import Run, State, extend
from hub.model.units import show_duration
from hub.pool.protocol import Pool, QueueingPool
from hub.sessions.access import Caller
from hub.sessions.admission import Admission
from hub.sessions.ledger import Ledger
from hub.settings.root import Settings
from hub.settings.section import CENTURY, check_known
from hub.store import pauses
from hub.store.database import Database


class Steering:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        ledger: Ledger,
        admission: Admission,
        pools: Mapping[str, Pool],
    ) -> None:
        self._pools = pools
        self._settings, self._db, self._ledger, self._admission = settings, db, ledger, admission

    async def extend(self, key: SessionKey, caller: Caller, seconds: float) -> Run:
        """Only an administrator may go beyond the site's longest limit, or delay a reservation."""

        def extended(run: Run) -> Run:
            if run.ending:
                raise WrongState(f"run {run.number} of {key} is already {run.state}")
            if run.time_limit is None:
                raise WrongState(f"run {run.number} of {key} has no time limit")
            if run.time_limit + seconds > CENTURY:
                raise Refused("by: the run's limit would be more than 100 years")
            if not caller.privileged:
                self._check_users_extension(run, run.time_limit, seconds)
            return extend(run, seconds)

        active = self._ledger.active(key)
        if active and isinstance(pool := self._pools[active.job.pool], QueueingPool):
            await pool.extend(extended(active))
        return await self._change(key, extended, caller.deed("extend", key, f"by {show_duration(seconds)}"))

    async def set_priority(self, key: SessionKey, caller: Caller, priority: int) -> Run:
        """Its retries keep it; a restart takes the spec's again."""

        def reordered(run: Run) -> Run:
            if run.state is not State.QUEUED:
                raise WrongState(
                    f"run {run.number} of {key} is {run.state}, and only a queued run can be moved"
                )
            if isinstance(self._pools[run.job.pool], QueueingPool):
                raise Refused(f"priority: the pool {run.job.pool} orders its queue itself")
            return replace(run, job=replace(run.job, priority=priority))

        return await self._change(key, reordered, caller.deed("priority", key, f"to {priority}"))

    async def pause(self, pool: str | None, reason: str) -> None:
        names = self.pools_named(pool)
        await self._db.write(pauses.add, names, reason)
        self._admission.paused.update(dict.fromkeys(names, reason))
        self._admission.wake()

    async def resume(self, pool: str | None) -> None:
        names = self.pools_named(pool)
        await self._db.write(pauses.remove, names)
        for name in names:
            self._admission.paused.pop(name, None)
        self._admission.wake()

    def pools_named(self, pool: str | None) -> Collection[str]:
        """All of them for None."""
        check_known("pool", pool, self._settings.pools)
        return self._settings.pools if pool is None else [pool]

    async def _change(self, key: SessionKey, transition: Callable[[Run], Run], deed: Deed) -> Run:
        run = await self._ledger.get(key)
        transition(run)  # it raises for a run that has ended, which the ledger would pass over
        return await self._ledger.change(run, transition, deed)

    def _check_users_extension(self, run: Run, limit: float, seconds: float) -> None:
        longest = self._settings.limits.longest_time_limit
        if longest and limit + seconds > longest:
            raise Refused(
                f"by: the run's limit would be {show_duration(limit + seconds)},"
                f" but limits.longest_time_limit is {show_duration(longest)}"
            )
        ends_at = (run.started_at or run.admitted_at or 0) + limit + run.job.stop_grace
        latest = self._admission.latest_end(run)
        if ends_at <= latest < ends_at + seconds:
            raise WrongState(
                f"the run went ahead of one for which its nodes are reserved from {timestamp(latest)};"
                f" it can have {show_duration(int(latest - ends_at))} more, unless an administrator gives it"
            )
