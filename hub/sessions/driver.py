"""Takes one admitted run a step further each time it is called."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hub.concurrency.together import together
from hub.logs.files import LogFolder
from hub.logs.lines import last_lines
from hub.model import run as transitions
from hub.model.errors import Refused, describe
from hub.model.job import Role
from hub.model.run import Ending, Rank, Reason, Run, State
from hub.pool.protocol import Phase, Pool, RankView, Stage, TurnedBack
from hub.pool.stages import stage_script
from hub.sessions.capture import Capture
from hub.sessions.ledger import Ledger
from hub.sessions.vault import Vault
from hub.sessions.verdict import MARKER_GRACE, about, blame, judge

# Beyond the job's grace, how long a runner may take to stop before its rank is killed.
_RUNNER_PATIENCE = 15.0
# How long the log of a rank that has ended may stay unreadable, in a pool that can be seen.
_LOG_PATIENCE = 600.0
_LAST_LINES = 20


@dataclass(frozen=True, slots=True)
class Surroundings:
    ledger: Ledger
    logs: LogFolder
    vault: Vault
    tasks: asyncio.TaskGroup
    call_again: Callable[[str, float], None]


class Driver:
    """All that it remembers may be lost: a restarted hub only repeats calls and restarts clocks.

    Each commit brings another call, so a step that commits may simply return.
    """

    def __init__(self, run: Run, pool: Pool, around: Surroundings) -> None:
        self._run, self._pool, self._around = run, pool, around
        self._captures: dict[int, Capture] = {}
        self._launched: set[tuple[int, Stage]] = set()
        self._told_to_stop: set[int] = set()
        self._lingering: set[int] = set()
        self._clocks: dict[object, float] = {}
        self._obstacle: str | None = None

    async def step(self, run: Run) -> None:
        """Raises TurnedBack if the run should return to the queue."""
        self._run = run
        if run.state is State.STOPPING and not run.placed:
            await self._finish()
        elif run.ranks[0].uid is None:
            await self._create()
        else:
            views = await self._observe()
            if self._run.state is State.STARTING:
                await self._start(views)
            elif self._run.state is State.RUNNING:
                await self._conclude(await self._verdict(views))
            elif self._run.placed:
                await self._stop(views)

    async def _change(self, transition: Callable[[Run], Run]) -> None:
        self._run = await self._around.ledger.change(self._run, transition)

    async def _record(self, ranks: Iterable[Rank]) -> None:
        if (changed := tuple(ranks)) != self._run.ranks:
            await self._change(partial(transitions.with_ranks, ranks=changed))

    async def _conclude(self, ending: Ending | None) -> None:
        if ending:
            await self._change(partial(transitions.conclude, ending=ending, now=time.time()))

    def _is_due(self, clock: object, seconds: float, since: float | None = None) -> bool:
        """Whether `seconds` have passed since `clock` was first asked about, and since `since`."""
        now = time.monotonic()
        left = max(self._clocks.setdefault(clock, now), since or 0) + seconds - now
        if left > 0:
            self._around.call_again(self._run.id, left)
        return left <= 0

    async def _create(self) -> None:
        try:
            uids = await self._pool.create(self._run)
        except Refused as refusal:
            await self._conclude(Ending(State.FAILED, Reason.REJECTED, str(refusal)))
        else:
            await self._record(
                replace(rank, uid=uid) for rank, uid in zip(self._run.ranks, uids, strict=True)
            )

    async def _observe(self) -> Sequence[RankView]:
        try:
            views = await self._pool.observe(self._run)
        except Exception:
            self._clocks.clear()  # time in which the hub is blind counts against no run
            raise
        placing = not self._run.placed and all(view.address for view in views)
        await self._record(self._updated(rank, view, placing) for rank, view in enumerate(views))
        for rank, view in enumerate(views) if self._run.placed else ():
            if view.phase is not Phase.WAITING and not self._run.ranks[rank].log_closed:
                self._capture(rank, view)
        return views

    def _updated(self, rank: int, view: RankView, placing: bool) -> Rank:
        record, stopping = self._run.ranks[rank], self._run.state is State.STOPPING
        if placing:
            record = replace(record, address=view.address)
        if view.exit_code is not None and (view.phase is Phase.EXITED or stopping):
            record = replace(record, exit_code=view.exit_code)
        return self._captures[rank].applied_to(record) if rank in self._captures else record

    def _capture(self, rank: int, view: RankView) -> None:
        if rank not in self._captures:
            log = self._around.logs.get(self._run.id, rank)
            on_news = partial(self._around.call_again, self._run.id, 0)
            self._captures[rank] = Capture(self._run, rank, self._pool, log, on_news)
            self._around.tasks.create_task(self._captures[rank].run())
        capture = self._captures[rank]
        if view.phase is not Phase.UP and self._is_due(("log", rank), _LOG_PATIENCE, capture.output_at):
            capture.give_up()

    async def _verdict(self, views: Sequence[RankView]) -> Ending | None:
        for rank, record in enumerate(self._run.ranks):
            marked = (
                self._run.job.markers
                and record.marks.finished
                and not record.log_closed
                and views[rank].phase is Phase.UP
            )
            due = marked and rank not in self._lingering and self._is_due(("marker", rank), MARKER_GRACE)
            if due and await self._pool.is_working(self._run, rank):
                self._lingering.add(rank)
        return judge(self._run, views, self._lingering)

    async def _start(self, views: Sequence[RankView]) -> None:
        lead = self._run.job.lead
        if self._run.placed and views[lead].phase is Phase.EXITED and not self._run.ranks[lead].log_closed:
            return  # the rest of its log will tell whether it had started
        failure = await self._verdict(views) or self._given_up_rank(views) or self._timed_out(views)
        arrived = all(view.phase in (Phase.UP, Phase.EXITED) for view in views)
        if failure is None and self._run.placed:
            if arrived:
                await self._change(partial(transitions.come_up, now=time.time()))
            entries = [rank for rank in range(len(views)) if self._run.job.role(rank) is not Role.COMMAND]
            await self._launch(views, [(rank, Stage.JOB) for rank in entries])
        if arrived and self._run.up_at and self._run.lead_marks.start is not None:
            if failure is None:
                await self._launch(views, self._init_stages())
            # A working rank that has exited was started, perhaps by a hub that died before noting it.
            if failure is None or any(views[r].phase is Phase.EXITED for r in self._run.job.working_ranks):
                await self._change(partial(transitions.begin, now=time.time()))
        await self._conclude(failure)

    def _init_stages(self) -> list[tuple[int, Stage]]:
        job = self._run.job
        if job.entry:
            return [(job.lead, Stage.INIT)] if job.init else []
        return [(rank, Stage.JOB) for rank in range(len(job.ranks))]

    async def _launch(self, views: Sequence[RankView], stages: Sequence[tuple[int, Stage]]) -> None:
        async def launch(rank: int, stage: Stage) -> None:
            secrets = await self._around.vault.reveal(self._run.key.user, self._run.job.secrets)
            script = stage_script(self._run, rank, stage, self._pool.environment(self._run, rank), secrets)
            await self._pool.launch(self._run, rank, stage, script)
            self._launched.add((rank, stage))

        due = [
            (r, stage)
            for r, stage in stages
            if views[r].phase is Phase.UP and (r, stage) not in self._launched
        ]
        try:
            await together(launch(*each) for each in due if self._run.state is State.STARTING)
        except Refused as refusal:
            await self._conclude(Ending(State.FAILED, Reason.REJECTED, str(refusal)))
        except Exception as error:
            self._obstacle = f"could not be given its command: {describe(error)}"
            raise

    def _given_up_rank(self, views: Sequence[RankView]) -> Ending | None:
        for rank, view in enumerate(views):
            cause = view.cause
            if view.phase is not Phase.WAITING or cause is None or cause.patience is None:
                continue
            if self._is_due((rank, cause.reason), cause.patience):
                if cause.reason or self._run.placed:
                    return blame(self._run, rank, cause.reason or Reason.EVICTED, cause.detail)
                raise TurnedBack(about(self._run, rank, cause.detail))
        return None

    def _timed_out(self, views: Sequence[RankView]) -> Ending | None:
        job = self._run.job
        output_at = self._captures[job.lead].output_at if job.lead in self._captures else None
        if not self._is_due("start", job.start_timeout, output_at):
            return None
        rank = next((rank for rank, view in enumerate(views) if view.phase is Phase.WAITING), job.lead)
        if views[rank].phase is Phase.WAITING:
            why = cause.detail if (cause := views[rank].cause) else "did not come up"
        else:
            why = self._obstacle or "did not print the start marker"
        return blame(
            self._run, rank, Reason.START_TIMEOUT, f"{why} (start_timeout is {job.start_timeout:g} s)"
        )

    async def _stop(self, views: Sequence[RankView]) -> None:
        up = [rank for rank, view in enumerate(views) if view.phase is Phase.UP]
        working = [rank for rank in up if not self._run.ranks[rank].log_closed]
        overdue = bool(up) and self._is_due("stop", self._run.job.stop_grace + _RUNNER_PATIENCE)
        if overdue:
            await together(self._pool.kill(self._run, rank) for rank in working)
        else:
            await together(self._tell_to_stop(rank) for rank in working if rank not in self._told_to_stop)
        unread = [rank for rank in self._captures if not self._run.ranks[rank].log_closed]
        if not unread and (overdue or not up):
            await self._finish()

    async def _tell_to_stop(self, rank: int) -> None:
        await self._pool.stop(self._run, rank)
        self._told_to_stop.add(rank)

    async def _finish(self) -> None:
        assert self._run.ending
        rank, lines = self._run.ending.rank, ""
        if rank is not None:
            run, secrets = self._run, self._run.job.secrets
            # A line that is cut could begin with the end of a secret, which masking would miss.
            lines = await last_lines(self._around.logs.get(run.id, rank), _LAST_LINES, whole=bool(secrets))
            lines = await self._around.vault.masked(lines, run.key.user, secrets, run.admitted_at or 0)
        await self._change(partial(transitions.finish, last_lines=lines, now=time.time()))
