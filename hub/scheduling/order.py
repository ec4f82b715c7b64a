"""The order in which waiting runs are tried: by priority, then by recent use, then by age."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from itertools import takewhile

from hub.scheduling.quotas import Quotas, held_gpus
from hub.scheduling.snapshot import Account, Candidate, Policy, Snapshot

# GPUs that are held, or that runs further ahead will take, count as this many seconds of use. So users
# with like records take turns.
_ADVANCE = 3600.0

# What it is sorted by: its tier, the use before it, and a place by age that no other run has.
_Entry = tuple[float, float, int, Candidate]


def overdue_runs(snapshot: Snapshot, quotas: Quotas, now: float) -> list[Candidate]:
    """Those that go ahead of fair share, for having waited longer than the policy's patience.

    Only a user's oldest run of each greater size does, and only if none as large was admitted within that
    time. Otherwise a long sweep would be overdue as a whole, and fair share would end when it is needed most.
    """
    policy, overdue = snapshot.policy, []
    lately = {False: now - policy.patience, True: now - policy.multi_node_patience}
    largest: dict[tuple[str, bool], int] = {}
    for holder in snapshot.running:
        key = holder.owner.user, len(holder.placement) > 1
        if holder.since > lately[key[1]] and holder.gpus > largest.get(key, -1):
            largest[key] = holder.gpus
    latest = max(lately.values())
    for run in takewhile(lambda run: run.since <= latest, snapshot.queue):
        key = run.owner.user, len(run.needs) > 1
        is_first = run.since <= lately[key[1]] and run.gpus > largest.get(key, -1)
        if is_first and not (run.pause and run.pause.until > now) and not quotas.yields(run):
            largest[key] = run.gpus
            overdue.append(run)
    return overdue


def in_order(snapshot: Snapshot, quotas: Quotas, overdue: Sequence[Candidate], now: float) -> list[Candidate]:
    used = defaultdict[Account, float](float, snapshot.usage)
    for account, gpus in held_gpus(snapshot.running).items():
        used[account] += gpus * _ADVANCE
    ahead = {run.run_id for run in overdue}
    by_owner: defaultdict[tuple[str, str | None], list[_Entry]] = defaultdict(list)
    entries: list[_Entry] = []
    for place, run in enumerate(snapshot.queue):
        if run.run_id in ahead:
            entries.append((-run.priority - _rise(run, snapshot.policy, now), 0.0, place, run))
        else:
            tier = -run.priority + (0.25 if run.preemptible and quotas.yields(run) else 0)
            by_owner[run.owner.user, run.owner.team].append((tier, run.deadline, place, run))
    by_team: defaultdict[str, list[_Entry]] = defaultdict(list)
    for (user, team), own in by_owner.items():
        (by_team[team] if team else entries).extend(_charged(_by_deadline(own), used["user", user]))
    for team, members in by_team.items():
        entries.extend(_charged(sorted(members), used["team", team]))
    entries.sort()
    return [entry[3] for entry in entries]


def _rise(run: Candidate, policy: Policy, now: float) -> float:
    """To the front of its priority, and one priority higher for each further wait of that length."""
    if run.preemptible:  # a run that it overtook would only preempt it
        return 0.5
    return 0.5 + max(0, (now - (run.queued_at or run.since)) // policy.patience - 1)


def _by_deadline(own: list[_Entry]) -> list[_Entry]:
    """The runs swap their places among themselves, so a deadline gains nothing against other users."""
    ordered = sorted(own)
    if ordered == own:
        return own
    places = sorted((tier, place) for tier, _, place, _ in own)
    return [(tier, 0.0, place, entry[3]) for (tier, place), entry in zip(places, ordered, strict=True)]


def _charged(entries: Iterable[_Entry], used: float) -> list[_Entry]:
    charged = []
    for tier, _, place, run in entries:
        charged.append((tier, used, place, run))
        used += run.gpus * _ADVANCE
    return charged


def for_backfill(runs: Sequence[Candidate], overdue: Set[str]) -> list[Candidate]:
    """Each user keeps its turns, and spends them on its smallest runs first, unless it has set deadlines."""
    turns: defaultdict[tuple[str, str | None, int, bool], list[int]] = defaultdict(list)
    for turn, run in enumerate(runs):
        if run.run_id not in overdue:
            turns[run.owner.user, run.owner.team, run.priority, run.preemptible].append(turn)
    result = list(runs)
    for own in turns.values():
        smallest_first = sorted((runs[turn] for turn in own), key=_size)
        for turn, run in zip(own, smallest_first, strict=True):
            result[turn] = run
    return result


def _size(run: Candidate) -> tuple[float, float]:
    return run.deadline, run.duration * (run.gpus or 1)
