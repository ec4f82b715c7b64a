"""Whether a run has failed or succeeded, judged from what is known of its ranks. Pure."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace

from hub.model.job import Role
from hub.model.run import Ending, Reason, Run, State
from hub.model.symptoms import Blames, Symptom, signal_name
from hub.pool.protocol import Phase, RankView

# How long a rank may take to exit after its done or error marker.
MARKER_GRACE = 3.0
_OWN_FAILURES = (Reason.EXIT_CODE, Reason.ERROR_MARKER)
_OF_THE_NODE = (Reason.NODE_LOST, Reason.EVICTED)


def judge(run: Run, views: Sequence[RankView], lingering: Set[int]) -> Ending | None:
    """`lingering` holds the ranks whose job still ran MARKER_GRACE after its done or error marker."""
    ranks = range(len(views))
    # A rank that was lost or killed takes the others down, so it comes before any plain exit code.
    for rank in sorted(ranks, key=lambda rank: views[rank].cause is None):
        if failure := _failure(run, rank, views[rank], rank in lingering):
            return failure
    over = (_is_over(run, rank, views[rank], rank in lingering) for rank in run.job.working_ranks)
    if run.state is State.RUNNING and all(over):
        return Ending(State.SUCCEEDED, None, "the run succeeded")
    return None


def first_to_fail(
    run: Run, noticed: Ending, views: Sequence[RankView], symptoms: Sequence[Symptom | None]
) -> Ending:
    """The failure that brought on the others, which need not be the one that the hub noticed first.

    Nodes' clocks differ, and a launcher may exit long after its worker has died. So a rank whose log shows a
    lost peer comes last, and one that was killed from outside first; only then do the times decide.
    """
    if noticed.reason is Reason.STALLED:
        return replace(
            noticed, rank=next((r for r, each in enumerate(symptoms) if _is_root(each)), noticed.rank)
        )
    if noticed.reason not in _OWN_FAILURES:
        return noticed
    suspects = []
    for rank, (view, symptom) in enumerate(zip(views, symptoms, strict=True)):
        victim = symptom is not None and symptom.blames is Blames.PEER
        failure = _failure(run, rank, view, lingering=False)
        if failure and failure.reason in (Reason.OUT_OF_MEMORY, *_OF_THE_NODE):
            suspects.append((0, view.ended_at or -math.inf, rank, failure))
        elif rank == noticed.rank:
            suspects.append((3 if victim else 1, view.ended_at or -math.inf, rank, noticed))
        elif failure and view.ended_at:
            suspects.append((3 if victim else 1, view.ended_at, rank, failure))
        elif failure and _is_root(symptom):
            detail = "met an error, and was still exiting when the run was stopped"
            suspects.append((2, 0, rank, blame(run, rank, Reason.EXIT_CODE, detail)))
    return min(suspects, key=lambda suspect: suspect[:3])[3]


def _is_root(symptom: Symptom | None) -> bool:
    return symptom is not None and symptom.firm and symptom.blames is not Blames.PEER


def explained(run: Run, ending: Ending, symptom: Symptom | None) -> Ending:
    """What was done to a rank from outside is explanation enough, whatever its log shows."""
    if ending.reason in _OF_THE_NODE:
        return replace(ending, node_at_fault=True)
    if ending.reason is Reason.OUT_OF_MEMORY:
        return replace(ending, hint="Ask for more `memory`, or hold less in it; /dev/shm counts too.")
    if symptom is None or ending.reason is Reason.POD_DELETED:
        return ending
    assert ending.rank is not None
    log = f"the log of rank {ending.rank}" if ending.reason is Reason.STALLED else "its log"
    detail = f"{ending.detail}; {log} shows that {symptom.words}"
    at_fault = symptom.blames is Blames.NODE and run.job.ranks[ending.rank].gpus > 0
    return replace(ending, detail=detail, hint=symptom.hint, node_at_fault=at_fault)


def last_end(views: Sequence[RankView]) -> float | None:
    """When the last rank ended, if each ended by itself. The hub's absence is nobody's use."""
    latest = max((view.ended_at or math.inf for view in views), default=math.inf)
    return latest if latest < math.inf else None


def remark_on(run: Run, views: Sequence[RankView]) -> str:
    """What the run waits for. Trouble comes before ordinary progress."""
    causes = {
        r: view.cause
        for r, view in enumerate(views)
        if view.cause and view.phase in (Phase.WAITING, Phase.UP)
    }
    if causes:
        rank = min(causes, key=lambda rank: causes[rank].ordinary)
        return about(run, rank, causes[rank].detail)
    if run.state is State.STARTING and run.job.code and run.up_at and not run.has_its_inputs:
        return f"its ranks are getting the code{f' from {run.job.code.git}' if run.job.code.git else ''}"
    if run.state is State.STARTING and run.job.entry and run.lead_marks.start is None:
        return about(run, run.job.lead, "has not printed the start marker yet")
    return ""


def blame(run: Run, rank: int, reason: Reason, detail: str) -> Ending:
    state = State.STOPPED if reason is Reason.TIME_LIMIT else State.FAILED
    return Ending(state, reason, about(run, rank, detail), rank)


def about(run: Run, rank: int, detail: str) -> str:
    return f"rank {rank} on {run.ranks[rank].node} {detail}"


def _failure(run: Run, rank: int, view: RankView, lingering: bool) -> Ending | None:
    record = run.ranks[rank]
    if view.phase is Phase.WAITING:
        return None
    if view.cause and view.cause.reason and not (view.phase is Phase.LOST and _had_finished(run, rank)):
        return blame(run, rank, view.cause.reason, view.cause.detail)
    if view.phase is Phase.EXITED and view.exit_code:
        return blame(run, rank, Reason.EXIT_CODE, _exited_with(view.exit_code))
    if run.job.role(rank) is Role.WORKER:
        stayed = view.phase is Phase.UP
        return None if stayed else blame(run, rank, Reason.EXIT_CODE, "ended while the lead still needed it")
    if not _is_over(run, rank, view, lingering):
        return None
    if run.job.markers and record.marks.error is not None:
        return blame(run, rank, Reason.ERROR_MARKER, "printed the error marker")
    if rank == run.job.lead and record.marks.start is None:
        return blame(run, rank, Reason.INIT_FAILED, "exited without printing the start marker")
    return None


def _had_finished(run: Run, rank: int) -> bool:
    """It exited well and its log is safe, so losing its pod now loses nothing."""
    record = run.ranks[rank]
    return record.exit_code == 0 and record.log_closed and record.gap is None


def _is_over(run: Run, rank: int, view: RankView, lingering: bool) -> bool:
    record = run.ranks[rank]
    if view.phase is Phase.UP:
        # With its log closed it has exited, and the pool is about to say how. That outranks a marker.
        return lingering and record.marks.finished and not record.log_closed
    return record.exit_code == 0 and record.log_closed


def _exited_with(code: int) -> str:
    name = signal_name(code)
    return f"exited with code {code} ({name})" if name else f"exited with code {code}"
