"""A run and its transitions: queued -> starting -> running -> stopping -> succeeded | failed | stopped.

Each transition returns the run unchanged when it comes too late, so the first committed outcome is final.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from hub.model.job import Job, SessionKey, Submission
from hub.model.markers import Marks
from hub.model.nodes import Placement, Resources


class State(StrEnum):
    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"


class Reason(StrEnum):
    EXIT_CODE = "exit_code"
    ERROR_MARKER = "error_marker"
    OUT_OF_MEMORY = "out_of_memory"
    IMAGE_PULL = "image_pull"
    INIT_FAILED = "init_failed"
    START_TIMEOUT = "start_timeout"
    NODE_LOST = "node_lost"
    POD_DELETED = "pod_deleted"
    EVICTED = "evicted"
    REJECTED = "rejected"
    REQUESTED = "requested"


@dataclass(frozen=True, slots=True)
class Ending:
    state: State
    reason: Reason | None
    detail: str
    rank: int | None = None
    last_lines: str = ""
    given_up: bool = False  # its owner means to start again, so it is not announced as a bad end


@dataclass(frozen=True, slots=True)
class Rank:
    node: str
    resources: Resources
    uid: str | None = None  # the pool's identity for it; once set, the rank is never made again
    address: str | None = None
    exit_code: int | None = None
    marks: Marks = field(default_factory=Marks)
    log_closed: bool = False  # every byte is on the hub's disk, or `gap` says why not
    gap: str | None = None


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    session_id: str
    key: SessionKey
    number: int
    job: Job
    created_at: float
    stamp: int  # names its archive: `created_at` in seconds, but later than the session's earlier stamps
    state: State = State.QUEUED
    vetted: bool = True
    ranks: tuple[Rank, ...] = ()
    occupies_pool: bool = False  # the pool may still hold something of it
    queued_at: float | None = None
    admitted_at: float | None = None
    up_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    ending: Ending | None = None
    successor: Submission | None = None  # becomes the next run when this one has ended
    next_run: int | None = None
    request_key: str | None = None

    @property
    def ended(self) -> bool:
        return self.ended_at is not None

    @property
    def admitted(self) -> bool:
        return self.state in (State.STARTING, State.RUNNING, State.STOPPING)

    @property
    def settled(self) -> bool:
        return self.ended and not self.occupies_pool

    @property
    def placed(self) -> bool:
        """Every rank has its address. From here on the run has logs and never returns to the queue."""
        return bool(self.ranks) and all(rank.address for rank in self.ranks)

    @property
    def lead_marks(self) -> Marks:
        return self.ranks[self.job.lead].marks if self.ranks else Marks()


def create(
    run_id: str,
    session_id: str,
    key: SessionKey,
    number: int,
    submission: Submission,
    last_stamp: int,
    now: float,
) -> Run:
    run = Run(run_id, session_id, key, number, submission.job, now, max(int(now), last_stamp + 1))
    run = replace(run, vetted=submission.vetted, request_key=submission.request_key)
    if submission.refusal is not None:
        return conclude(run, Ending(State.FAILED, Reason.REJECTED, submission.refusal), now)
    return replace(run, queued_at=now)


def admit(run: Run, placement: Placement, now: float) -> Run:
    if run.state is not State.QUEUED or run.occupies_pool:
        return run
    ranks = tuple(Rank(node, resources) for node, resources in placement)
    return replace(run, state=State.STARTING, ranks=ranks, occupies_pool=True, vetted=True, admitted_at=now)


def withdraw(run: Run) -> Run:
    if run.state is not State.STARTING or run.placed:
        return run
    return replace(run, state=State.QUEUED, ranks=(), admitted_at=None)


def with_ranks(run: Run, ranks: Sequence[Rank]) -> Run:
    return replace(run, ranks=tuple(ranks)) if run.admitted else run


def come_up(run: Run, now: float) -> Run:
    return replace(run, up_at=now) if run.state is State.STARTING and run.up_at is None else run


def begin(run: Run, now: float) -> Run:
    return replace(run, state=State.RUNNING, started_at=now) if run.state is State.STARTING else run


def conclude(run: Run, ending: Ending, now: float) -> Run:
    """Fix the outcome. A queued run ends at once; any other still has ranks to stop and logs to drain."""
    if run.ending is not None:
        return run
    if run.state is State.QUEUED:
        return replace(run, state=ending.state, ending=ending, ended_at=now)
    return replace(run, state=State.STOPPING, ending=ending)


def stop(run: Run, now: float, *, give_up: bool) -> Run:
    """End the run at its owner's wish, and forget any run that was to follow it."""
    if run.ended:
        return run
    detail = "the run was given up, to be started again" if give_up else "the run was stopped on request"
    ending = Ending(State.STOPPED, Reason.REQUESTED, detail, given_up=give_up)
    if run.ending and run.ending.given_up:
        return replace(run, ending=ending, successor=None)
    return replace(conclude(run, ending, now), successor=None)


def finish(run: Run, last_lines: str, now: float) -> Run:
    if run.state is not State.STOPPING or run.ending is None:
        return run
    ending = replace(run.ending, last_lines=last_lines)
    return replace(run, state=ending.state, ending=ending, ended_at=now)


def release(run: Run) -> Run:
    return run if run.admitted else replace(run, occupies_pool=False)
