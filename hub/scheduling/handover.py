"""The plan for a pool that does its own queueing: only pauses and quotas hold a run back."""

import math
from collections.abc import Sequence

from hub.scheduling.quotas import Quotas, in_words
from hub.scheduling.snapshot import Decisions, Snapshot, Waiting


def plan_handover(snapshot: Snapshot, room: int, order: Sequence[str], now: float) -> Decisions:
    """`admitted` are those to hand over, `room` at most. `order` also has those that already wait there."""
    decisions, quotas = Decisions(), Quotas(snapshot.policy, snapshot.running)
    reasons: dict[str, str] = {}
    for run in snapshot.queue:
        if snapshot.closed:
            reasons[run.run_id] = snapshot.closed
        elif run.pause and run.pause.until > now:
            reasons[run.run_id] = run.pause.reason
            decisions.again_at = min(decisions.again_at, run.pause.until)
        elif obstacle := quotas.obstacle(run):
            reasons[run.run_id] = f"waiting for quota: {in_words(snapshot.policy, *obstacle)}"
        elif len(decisions.admitted) >= room:
            reasons[run.run_id] = (
                "waiting because the pool has as many of the hub's runs as it may (most_jobs)"
            )
        else:
            decisions.admitted[run.run_id] = ()
            quotas.charge(run)
    decisions.waiting = Waiting(order, list(map(reasons.get, order)), [math.inf] * len(order))
    return decisions
