"""What Slurm's lists mean for the imported records. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hub.model.usage import ImportedJob
from hub.slurm.records import SlurmJob
from hub.slurm.tres import best_known

_FOLLOWED_BY_ANOTHER = ("REQUEUED", "RESIZING")
_STOPPED = ("CANCELLED", "TIMEOUT", "PREEMPTED", "DEADLINE", "REVOKED", *_FOLLOWED_BY_ANOTHER)
_HOLDING = ("RUNNING", "SUSPENDED", "CONFIGURING", "STOPPED", "SIGNALING")


def record_of(
    job: SlurmJob, seen_at: float | None, pool: str, user: str, team: str | None
) -> ImportedJob | None:
    """None for one that never started, or is between two states.

    `seen_at` is None for the history, which may call a job running for ever, so adds no time to one.
    """
    ended = bool(job.end) and (job.ended or (seen_at is None and job.state in _FOLLOWED_BY_ANOTHER))
    if not job.has_started or not (ended or job.state in _HOLDING):
        return None
    outcome = "succeeded" if job.state == "COMPLETED" else "stopped" if job.state in _STOPPED else "failed"
    return ImportedJob(
        cluster=job.cluster,
        job_id=job.id,
        began_at=job.start,
        until=max(job.start, job.end if ended else seen_at or 0),
        queued_at=min(job.start, job.eligible or job.submitted or job.start),
        state=job.state,
        outcome=outcome if ended else None,
        confirmed=ended,
        pool=pool,
        name=job.name,
        user=user,
        team=team,
        account=job.account,
        partition=job.partition,
        array_id=job.array_id,
        nodes=job.nodes,
        gpus=job.gpus,
    )


def merged(old: ImportedJob, new: ImportedJob) -> ImportedJob:
    """What is known is never given up for less. The first pool and team to be named stay."""
    stale = not new.confirmed and (old.confirmed or (new.outcome is None and new.until <= old.until))
    if stale:
        return old
    new = replace(new, pool=old.pool, user=old.user or new.user, team=old.team or new.team)
    return replace(new, gpus=best_known(old.gpus, new.gpus), queued_at=old.queued_at)


def overtaken(running: Iterable[ImportedJob], listing: Sequence[SlurmJob]) -> Iterator[ImportedJob]:
    """Those that the list shows to be over, though it does not have their end. An empty one shows nothing."""
    listed = {(job.cluster, job.id): job for job in listing}
    for record in running if listing else ():
        job = listed.get((record.cluster, record.job_id))
        if job and (job.state == "COMPLETING" or (job.has_started and job.start == record.began_at)):
            continue
        if job and job.name == record.name and job.restarts:  # requeueing sets the time of submission anew
            until = job.submitted if job.submitted > record.began_at else record.until
            yield replace(record, state="REQUEUED", outcome="stopped", until=until)
        else:
            yield replace(record, state="UNKNOWN", outcome="unknown")
