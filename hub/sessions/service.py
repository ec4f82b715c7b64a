"""What can be done with a session. Every way into the hub goes through here."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from hub.concurrency.signal import Signal
from hub.logs.files import LogFile, LogFolder
from hub.model.errors import Refused, WrongState
from hub.model.job import Job, SessionKey, Submission
from hub.model.nodes import Node
from hub.model.run import Run, State, stop
from hub.pool.protocol import Pool
from hub.scheduling.placement import why_impossible
from hub.sessions.access import Caller, caller_with_token, check_may_use
from hub.sessions.admission import Admission
from hub.sessions.classic_jobs import job_for
from hub.sessions.ledger import Ledger
from hub.settings.root import Settings
from hub.store import consoles, runs
from hub.store.database import Database


class Sessions:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        ledger: Ledger,
        admission: Admission,
        pools: Mapping[str, Pool],
        logs: LogFolder,
    ) -> None:
        self._settings, self._db, self._ledger = settings, db, ledger
        self._admission, self._pools, self._logs = admission, pools, logs

    async def sign_in(self, token: str, on_loopback: bool) -> Caller | None:
        return await caller_with_token(self._db, token, on_loopback)

    def is_rank_address(self, address: str) -> bool:
        return any(pool.is_rank_address(address) for pool in self._pools.values())

    def problems(self) -> dict[str, str]:
        """Each pool that cannot be seen just now, with the reason."""
        return {name: problem for name, pool in self._pools.items() if (problem := pool.problem())}

    def nodes(self, pool: str) -> Sequence[Node]:
        return self._pools[pool].nodes()

    def changed(self, key: SessionKey) -> Signal:
        return self._ledger.signal(key)

    async def find(self, key: SessionKey, number: int | None = None) -> Run | None:
        return await self._ledger.find(key, number)

    def why_waiting(self, run: Run) -> str | None:
        return self._admission.why_waiting(run)

    def log(self, run: Run, rank: int) -> LogFile:
        return self._logs.get(run.id, rank)

    async def remember(self, key: SessionKey, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Lay a console's fields over the session's earlier ones, and return them all."""
        if not fields:
            return await self._db.read(consoles.fields, key)
        return await self._db.write(consoles.lay_over, key, fields)

    async def start(self, key: SessionKey, caller: Caller, fields: Mapping[str, Any]) -> bool:
        """Queue a classic request; False if a run is under way. An impossible one becomes a failed run."""
        active = self._ledger.active(key)
        if active and active.state is not State.STOPPING:
            return False
        pool = await self._pool_of(key)
        try:
            submission = self._vetted(key, caller, job_for(key, fields, pool, self._settings))
        except Refused as refusal:
            submission = Submission(Job(pool, ()), str(refusal))
        return await self._ledger.submit(key, submission)

    async def stop(self, key: SessionKey, *, give_up: bool = False) -> bool:
        """False if there is no active run."""
        found = False
        # A stored START may have become the active run while this call waited its turn.
        while run := self._ledger.active(key):
            found = True
            after = await self._ledger.change(run, partial(stop, now=time.time(), give_up=give_up))
            if not after.ended or run.successor is None:
                break
        return found

    async def reset(self, key: SessionKey) -> bool:
        """False if the session already stood reset."""
        latest = await self.find(key)
        if latest and not latest.ended:
            raise WrongState(f"run {latest.number} is {latest.state}: stop it before a reset")
        number = latest.number if latest else 0
        if await self.was_reset_after(key, number):
            return False
        await self._db.write(consoles.reset, key, number)
        self.changed(key).fire()
        return True

    async def was_reset_after(self, key: SessionKey, number: int) -> bool:
        return await self._db.read(consoles.reset_after, key) == number

    async def _pool_of(self, key: SessionKey) -> str:
        """A session stays in its volume's pool, for as long as the settings have that pool."""
        pool = await self._db.read(runs.volume_pool, key)
        return pool if pool is not None and pool in self._pools else self._settings.classic_pool

    def _vetted(self, key: SessionKey, caller: Caller, job: Job) -> Submission:
        check_may_use(caller, job.pool, self._settings.pools[job.pool])
        if self._ledger.queued_by_user[key.user] >= (most := self._settings.limits.queued_per_user):
            raise Refused(f"user {key.user} already has {most} queued runs, which is limits.queued_per_user")
        pool = self._pools[job.pool]
        needs = pool.needs(job)
        if pool.problem():
            return Submission(job, vetted=False)
        if reason := why_impossible(needs, pool.nodes()):
            raise Refused(reason)
        return Submission(job)
