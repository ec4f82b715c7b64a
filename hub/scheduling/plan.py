"""Admission in order of arrival, whole gangs only."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from hub.model.nodes import GPUS, Need, Node, Placement, Resources, show_amount
from hub.scheduling.placement import place, why_impossible, without


@dataclass(frozen=True, slots=True)
class Pause:
    """The pool turned the run back. Until `until` it is not tried again."""

    until: float
    reason: str
    blocks: bool = True


@dataclass(frozen=True, slots=True)
class Candidate:
    run_id: str
    needs: Sequence[Need]
    vetted: bool = True
    pause: Pause | None = None
    failed_on: Sequence[str] = ()  # nodes that it takes only if no others are free


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One pool. `queue` is oldest first, and is read only as far as the first run that blocks it."""

    nodes: Sequence[Node]
    used: Mapping[str, Resources]
    queue: Iterable[Candidate]
    avoided: Set[str] = frozenset()  # nodes only for runs that name them, or cannot fit without them


@dataclass(frozen=True, slots=True)
class Decisions:
    """A run that is in none of these waits behind an earlier one."""

    admitted: dict[str, Placement] = field(default_factory=dict)
    waiting: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)


def plan(snapshot: Snapshot, now: float) -> Decisions:
    """No run overtakes one that waits for resources. One that waits for a node to return blocks nobody."""
    decisions = Decisions()
    usable = {node.name: node.capacity for node in snapshot.nodes if node.online and not node.cordoned}
    free = {name: without(capacity, snapshot.used.get(name, {})) for name, capacity in usable.items()}
    for run in snapshot.queue:
        if place(run.needs, usable) is None:
            _set_aside(run, snapshot.nodes, decisions)
        elif run.pause and run.pause.until > now:
            decisions.waiting[run.run_id] = run.pause.reason
            if run.pause.blocks:
                break
        elif placement := _place_with_care(run, usable, free, snapshot.avoided):
            decisions.admitted[run.run_id] = placement
            for node, resources in placement:
                free[node] = without(free[node], resources)
        else:
            decisions.waiting[run.run_id] = _shortage(run.needs, free)
            break
    return decisions


def _place_with_care(
    run: Candidate, usable: Mapping[str, Resources], free: Mapping[str, Resources], avoided: Set[str]
) -> Placement | None:
    needs = _barring(run.needs, avoided)
    if avoided and place(needs, usable) is None:
        needs = run.needs
    return (place(_barring(needs, set(run.failed_on)), free) if run.failed_on else None) or place(needs, free)


def _barring(needs: Sequence[Need], nodes: Set[str]) -> Sequence[Need]:
    bars = dict.fromkeys(nodes, "runs have failed on it")
    return [
        need if need.node or need.tied else replace(need, barred={**need.barred, **bars}) for need in needs
    ]


def _set_aside(run: Candidate, nodes: Sequence[Node], decisions: Decisions) -> None:
    impossible = why_impossible(run.needs, nodes)
    if impossible and not run.vetted:
        decisions.refused[run.run_id] = impossible
    elif impossible:
        # It did fit when it was accepted. A node may be on its way back, so the run is kept.
        decisions.waiting[run.run_id] = f"waiting for nodes to return: {impossible}"
    else:
        down = [node.name for node in nodes if not node.online or node.cordoned]
        pinned = [name for name in down if any(need.node == name for need in run.needs)]
        decisions.waiting[run.run_id] = f"waiting for {', '.join(pinned or down)}: offline or cordoned"


def _shortage(needs: Sequence[Need], free: Mapping[str, Resources]) -> str:
    only_gpus = [replace(need, resources={GPUS: need.resources.get(GPUS, 0)}) for need in needs]
    if place(only_gpus, free) is not None:
        return "waiting for other resources than GPUs, such as CPUs or memory, to come free"
    return f"waiting for {show_amount(GPUS, sum(need.resources[GPUS] for need in only_gpus))} to come free"
