"""The order in which waiting runs are tried: by priority, then by recent use, then by age."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import takewhile
from operator import attrgetter

from hub.scheduling.quotas import Quotas
from hub.scheduling.snapshot import Account, Candidate, Owner, Policy, Snapshot

# GPUs that are held, or that runs further ahead will take, count as this many seconds of use. So users
# with like records take turns.
_ADVANCE = 3600.0


def overdue_runs(snapshot: Snapshot, quotas: Quotas, now: float) -> list[Candidate]:
    """Those that go ahead of fair share, for having waited longer than the policy's patience.

    Only a user's oldest run of each greater size does, and only if none as large was admitted within that
    time. Otherwise a long sweep would be overdue as a whole, and fair share would end when it is needed most.
    """
    policy, overdue = snapshot.policy, []
    # Both are by whether a run has several ranks.
    lately = now - policy.patience, now - policy.multi_node_patience
    largest: tuple[dict[str, int], ...] = {}, {}
    for holder in snapshot.running:
        wide = len(holder.placement) > 1
        if holder.since > lately[wide] and holder.gpus > largest[wide].get(holder.owner.user, -1):
            largest[wide][holder.owner.user] = holder.gpus
    latest = max(lately)
    for run in takewhile(lambda run: run.since <= latest, snapshot.queue):
        wide = len(run.needs) > 1
        is_first = run.since <= lately[wide] and run.gpus > largest[wide].get(run.owner.user, -1)
        if is_first and not (run.pause and run.pause.until > now) and not quotas.yields(run):
            largest[wide][run.owner.user] = run.gpus
            overdue.append(run)
    return overdue


def in_order(snapshot: Snapshot, quotas: Quotas, overdue: Set[str], now: float) -> list[Candidate]:
    tiers: defaultdict[float, list[Candidate]] = defaultdict(list)
    risen: defaultdict[float, list[Candidate]] = defaultdict(list)
    for run in snapshot.queue:
        if run.run_id in overdue:
            risen[run.priority + _rise(run, snapshot.policy, now)].append(run)
        else:
            tiers[run.priority - 0.25 if run.preemptible and quotas.yields(run) else run.priority].append(run)
    by_user, by_team = _use_so_far(snapshot.usage, quotas.held)
    ordered = []
    for tier in sorted([*tiers, *risen], reverse=True):
        ordered += risen.get(tier) or _by_share(_by_deadline(tiers[tier]), by_user, by_team)
    return ordered


def for_backfill(runs: Sequence[Candidate], overdue: Set[str]) -> list[Candidate]:
    """Each user keeps its turns, and spends them on its smallest runs first, unless it has set deadlines."""
    turns: defaultdict[tuple[Owner, int, bool], list[int]] = defaultdict(list)
    for turn, run in enumerate(runs):
        if run.run_id not in overdue:
            turns[run.owner, run.priority, run.preemptible].append(turn)
    sizes, deadlines = [run.duration * (run.gpus or 1) for run in runs], [run.deadline for run in runs]
    result = list(runs)
    for own in turns.values():
        smallest_first = sorted(sorted(own, key=sizes.__getitem__), key=deadlines.__getitem__)
        for turn, chosen in zip(own, smallest_first, strict=True):
            result[turn] = runs[chosen]
    return result


def _rise(run: Candidate, policy: Policy, now: float) -> float:
    """To the front of its priority, and one priority higher for each further wait of that length."""
    if run.preemptible:  # a run that it overtook would only preempt it
        return 0.5
    return 0.5 + max(0, (now - (run.queued_at or run.since)) // policy.patience - 1)


def _use_so_far(
    usage: Mapping[Account, float], held: Mapping[Owner, int]
) -> tuple[defaultdict[str, float], defaultdict[str, float]]:
    used = {kind: defaultdict[str, float](float) for kind in ("user", "team")}
    for (kind, name), gpu_seconds in usage.items():
        used[kind][name] = gpu_seconds
    for owner, gpus in held.items():
        for kind, name in owner.accounts:
            used[kind][name] += gpus * _ADVANCE
    return used["user"], used["team"]


def _by_deadline(runs: list[Candidate]) -> list[Candidate]:
    """A user's runs swap places among themselves, so a deadline gains nothing against other users."""
    places: dict[str, list[int]] = {run.owner.user: [] for run in runs if run.deadline < math.inf}
    for place, run in enumerate(runs) if places else ():
        if run.owner.user in places:
            places[run.owner.user].append(place)
    for own in places.values():
        for place, run in zip(own, sorted((runs[p] for p in own), key=attrgetter("deadline")), strict=True):
            runs[place] = run
    return runs


def _by_share(
    runs: Sequence[Candidate], by_user: defaultdict[str, float], by_team: defaultdict[str, float]
) -> list[Candidate]:
    """Each run's key is the use before it: its user's within a team, and then its team's. It adds to both."""
    keys, teams, charges = [], [], []
    for run in runs:
        (user, team), charge = run.owner, run.gpus * _ADVANCE
        keys.append(by_user[user])
        teams.append(team)
        charges.append(charge)
        by_user[user] += charge
    places = sorted(range(len(runs)), key=keys.__getitem__)
    for place in places:
        if team := teams[place]:
            keys[place] = by_team[team]
            by_team[team] += charges[place]
    places.sort(key=keys.__getitem__)
    return [runs[place] for place in places]
