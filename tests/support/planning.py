"""Snapshots for the planner, in few words."""

import math

from hub.model.nodes import Need, Node
from hub.scheduling.plan import plan
from hub.scheduling.snapshot import Candidate, Holder, Owner, Snapshot

NOW = 1000.0
NODES = [Node("a", {"gpus": 4, "cpu": 1000}), Node("b", {"gpus": 4, "cpu": 1000})]


def gang(name, *gpus, node=None, user="ada", team=None, since=NOW, cpu=0, apart=False, **more):
    needs = [Need({"gpus": count, "cpu": cpu}, node, apart=apart) for count in gpus]
    return Candidate(name, needs, Owner(user, team), sum(gpus), since, **more)


def holder(name, ends_in=math.inf, user="ada", team=None, since=0.0, priority=0, preemptible=False, **on):
    placement = tuple((node, {"gpus": count}) for node, count in on.items())
    owner, gpus = Owner(user, team), sum(on.values())
    return Holder(name, placement, owner, gpus, since, NOW + ends_in, priority, preemptible=preemptible)


def decide(*queue, nodes=NODES, **more):
    return plan(Snapshot(nodes, queue, **more), NOW)


def order(*queue, **more):
    return "".join(decide(*queue, closed="closed", **more).waiting)
