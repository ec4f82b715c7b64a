"""One pass over the queue: admit whole gangs, reserve for the first that is blocked, and backfill."""

import math
from collections.abc import Sequence
from functools import cached_property

from hub.model.nodes import Placement, Resources
from hub.scheduling.board import Board
from hub.scheduling.estimates import Estimates
from hub.scheduling.order import for_backfill, in_order, overdue_runs
from hub.scheduling.placement import can_place, may_use, without
from hub.scheduling.preemption import Preemption
from hub.scheduling.quotas import Obstacle, Quotas, in_words
from hub.scheduling.shapes import Shape, barring, shape_of, shortage
from hub.scheduling.snapshot import Candidate, Decisions, Holder, Reservation, Snapshot, Waiting

BEHIND = "waiting behind earlier runs in the queue"

# Bounds on one plan's work. After the first, the next plan goes on at once.
_MOST_ADMISSIONS = 256
_MOST_SHAPES = 200
_MOST_RESERVATIONS = 8
_MOST_PREEMPTIONS = 8
# How long a run that only other tenants' pods keep out may hold up the queue. They may never go.
_TENANT_PATIENCE = 600.0


def plan(snapshot: Snapshot, now: float) -> Decisions:
    """No run is admitted that could delay the first blocked one, if every run keeps to its duration."""
    return _Plan(snapshot, now).decide()


class _Plan:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self._snapshot, self._now, self._decisions = snapshot, now, Decisions()
        self._board, self._quotas = Board(snapshot, now), Quotas(snapshot.policy, snapshot.running)
        self._preemption = Preemption(snapshot, self._board, self._quotas)
        self._overdue = {run.run_id for run in overdue_runs(snapshot, self._quotas, now)}
        self._borrowers: list[Candidate] = []
        self._shapes: dict[int, Shape] = {}
        self._running = list(snapshot.running)
        self._preemptions, self._may_preempt = 0, self._preemption.is_possible
        self._closed, self._is_over = snapshot.closed, bool(snapshot.closed)
        self._reasons: dict[str, str] = {}
        self._promised: dict[str, float] = {}
        self._over_quota: dict[str, Obstacle] = {}
        self._quota_words: dict[Obstacle, str] = {}

    def decide(self) -> Decisions:
        queue = in_order(self._snapshot, self._quotas, self._overdue, self._now)
        rest = iter(queue)
        for run in rest:
            self._consider(run)
            if self._decisions.reservations or self._is_over:
                break
        later = list(rest)
        if self._board.has_free_gpus and not self._is_over:
            later = for_backfill(later, self._overdue)
        for run in later:
            if self._is_over:
                break
            if not self._waits_like_the_last(run):
                self._consider(run)
        for run in self._borrowers:  # they get what the others leave
            self._consider(run, entitled=False)
        self._decisions.waiting = self._tell_the_waiting(queue)
        return self._decisions

    def _waits_like_the_last(self, run: Candidate) -> bool:
        """The short way for most of a long queue: a run with the same needs was blocked before it."""
        shape = self._shapes.get(id(run.needs))
        if shape is None or not shape.shortage or not run.duration >= shape.too_long:
            return False
        if run.pause or run.preemptible or run.run_id in self._overdue:
            return False
        if self._may_preempt or (self._quotas.exist and self._quotas.obstacle(run)):
            return False
        self._reasons[run.run_id] = shape.shortage
        return True

    def _consider(self, run: Candidate, *, entitled: bool = True) -> None:
        if self._is_over:
            return
        if entitled and self._quotas.would_borrow(run):
            self._borrowers.append(run)
            return
        shape = self._shapes.get(id(run.needs)) or self._new_shape(run)
        if shape is None:
            self._reasons[run.run_id] = BEHIND
        elif shape.impossible and not run.vetted:
            self._decisions.refused[run.run_id] = shape.impossible
        elif reason := self._obstacle(run, shape):
            self._reasons[run.run_id] = reason
        elif placement := self._fit(run, shape):
            self._admit(run, placement)
        elif entitled:
            self._reasons[run.run_id] = self._insist(run, shape)
        else:
            self._reasons[run.run_id] = "waiting for idle GPUs, since it is beyond a quota"

    def _new_shape(self, run: Candidate) -> Shape | None:
        if len(self._shapes) >= _MOST_SHAPES + len(self._decisions.admitted):
            return None
        shape = shape_of(run.needs, self._snapshot.nodes, self._board, self._snapshot.avoided)
        return self._shapes.setdefault(id(run.needs), shape)

    def _obstacle(self, run: Candidate, shape: Shape) -> str | None:
        """What it waits for other than room. Of these only a pause can hold up other runs."""
        if shape.away:
            self._promised[run.run_id] = math.inf
            return shape.away
        if obstacle := self._quotas.obstacle(run):
            if run.run_id in self._overdue:  # or smaller runs could use up its quota for ever
                self._quotas.charge(run)
            self._over_quota[run.run_id] = obstacle
            if obstacle not in self._quota_words:
                self._quota_words[obstacle] = (
                    f"waiting for quota: {in_words(self._snapshot.policy, *obstacle)}"
                )
            return self._quota_words[obstacle]
        if run.pause and run.pause.until > self._now:
            if run.pause.blocks:
                self._closed, self._is_over = BEHIND, True
            self._again_at(run.pause.until)
            return run.pause.reason
        return None

    def _fit(self, run: Candidate, shape: Shape) -> Placement | None:
        if run.duration >= shape.too_long:
            return None
        until = self._now + run.duration
        placement = self._board.fit(shape.needs, until)
        if placement is None:
            shape.too_long = run.duration
        elif run.failed_on:
            return self._board.fit(barring(shape.needs, set(run.failed_on)), until) or placement
        return placement

    def _admit(self, run: Candidate, placement: Placement) -> None:
        until = self._now + run.duration
        self._decisions.admitted[run.run_id] = placement
        self._board.take(placement, until)
        self._quotas.charge(run)
        self._running.append(
            Holder(run.run_id, placement, run.owner, run.gpus, self._now, until, 0, run.kind, run.preemptible)
        )
        if len(self._decisions.admitted) >= _MOST_ADMISSIONS:
            self._is_over = True
            self._again_at(self._now)

    def _insist(self, run: Candidate, shape: Shape) -> str:
        """Make or keep room for a blocked run, as far as it has a right to. Says what it waits for."""
        if self._may_preempt and self._preempt(run, shape):
            return "waiting for preempted runs to stop"
        if shape.shortage and run.run_id not in self._overdue:
            return shape.shortage
        shape.shortage = shape.shortage or shortage(run.needs, shape, self._board)
        if self._snapshot.tenants and not can_place(shape.needs, self._beside_tenants):
            shape.shortage = "waiting for other tenants' pods to leave room"
            if run.since + _TENANT_PATIENCE <= self._now:
                return shape.shortage
            self._again_at(run.since + _TENANT_PATIENCE)
        if self._may_reserve(run, shape):
            at, nodes = self._board.reserve(shape.needs)
            self._decisions.reservations.append(Reservation(run.run_id, at, frozenset(nodes)))
            self._quotas.charge(run)  # later runs must not use up its quota meanwhile
            self._promised.update({run.run_id: at} if nodes else {})
        return shape.shortage

    def _may_reserve(self, run: Candidate, shape: Shape) -> bool:
        """The first blocked run among those that compete for the same nodes may, and so may overdue ones."""
        if len(self._decisions.reservations) >= _MOST_RESERVATIONS:
            return False
        capacity = self._board.capacity
        rivals = (
            may_use(need, node, capacity[node]) for node in self._board.reserved for need in shape.needs
        )
        return run.run_id in self._overdue or not any(rivals)

    def _preempt(self, run: Candidate, shape: Shape) -> bool:
        standing = run.priority - 0.5 * self._quotas.yields(run)
        if standing <= shape.hopeless_up_to:
            return False
        self._preemptions += 1
        self._may_preempt = self._preemptions < _MOST_PREEMPTIONS
        eviction = self._preemption.make_way(run, shape.needs)
        if eviction is None:
            shape.hopeless_up_to = standing
            return False
        self._decisions.evicted += [victim.run_id for victim in eviction.victims]
        self._board.take(eviction.placement, eviction.at + run.duration)
        self._quotas.charge(run)
        self._promised[run.run_id] = eviction.at
        return True

    @cached_property
    def _beside_tenants(self) -> dict[str, Resources]:
        tenants = self._snapshot.tenants
        return {node: without(room, tenants.get(node, {})) for node, room in self._board.capacity.items()}

    def _again_at(self, moment: float) -> None:
        self._decisions.again_at = min(self._decisions.again_at, moment)

    def _tell_the_waiting(self, queue: Sequence[Candidate]) -> Waiting:
        estimates = Estimates(self._board, self._snapshot.policy, self._running)
        decided = self._decisions.admitted.keys() | self._decisions.refused.keys()
        run_ids, starts, special = [], [], {*decided, *self._promised, *self._over_quota}
        for run in queue:
            if (run_id := run.run_id) not in special:
                start = (
                    math.inf if self._closed else estimates.next(run, run.pause.until if run.pause else 0.0)
                )
            elif run_id in decided:
                continue
            elif run_id in self._promised:
                estimates.next(run, start := self._promised[run_id])
            else:
                start = estimates.next_within(run, *self._over_quota[run_id])
            run_ids.append(run_id)
            starts.append(start)
        return Waiting(run_ids, [self._reasons.get(run_id, self._closed) for run_id in run_ids], starts)
