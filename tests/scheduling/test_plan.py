"""What the planner decides, case by case."""

import math
from dataclasses import replace

from hub.model.nodes import Need, Node
from hub.scheduling.snapshot import Owner, Pause, Policy, Quota
from hub.scheduling.usage import Usage
from tests.support.planning import NODES, NOW, decide, gang, holder, order

FULL = [holder("x", a=4), holder("y", b=4)]


def nodes_of(decisions, run_id):
    return "".join(node for node, _ in decisions.admitted[run_id])


def test_small_runs_are_packed_so_that_whole_nodes_stay_free():
    decisions = decide(gang("one", 1), gang("two", 2), gang("whole", 4), running=[holder("x", b=1)])
    assert [nodes_of(decisions, name) for name in ("one", "two", "whole")] == ["b", "b", "a"]


def test_pinned_ranks_choose_first_and_a_gang_that_only_fits_one_way_is_found():
    mixed = replace(gang("r", 1, 4, 3), needs=[Need({"gpus": 1}), Need({"gpus": 4}), Need({"gpus": 3}, "a")])
    assert nodes_of(decide(mixed), "r") == "aba"
    large = [Node(name, {"gpus": 8}) for name in "ab"]
    assert nodes_of(decide(gang("r", 4, 3, 3, 2, 2, 2), nodes=large), "r") == "abbbaa"


def test_a_run_that_waits_for_a_node_blocks_nobody():
    nodes = [NODES[0], Node("b", {"gpus": 4}, online=False)]
    decisions = decide(gang("pinned", 1, node="b"), gang("gone", 1, node="c"), gang("later", 1), nodes=nodes)
    assert list(decisions.admitted) == ["later"]
    assert decisions.waiting["pinned"] == (1, "waiting for b: offline or cordoned", math.inf)
    assert "no node named 'c'" in decisions.waiting["gone"].reason


def test_only_a_run_that_was_never_vetted_is_refused_later():
    assert list(decide(gang("new", 8, vetted=False), gang("old", 8)).refused) == ["new"]


def test_a_paused_run_keeps_its_place():
    blocking, passable = Pause(NOW + 1, "quota"), Pause(NOW + 1, "later", blocks=False)
    assert decide(gang("first", 1, pause=blocking), gang("second", 1)).admitted == {}
    decisions = decide(gang("first", 1, pause=passable), gang("second", 1))
    assert (list(decisions.admitted), decisions.again_at) == (["second"], NOW + 1)
    assert list(decide(gang("first", 1, pause=Pause(NOW, ""))).admitted) == ["first"]


def test_other_resources_and_other_tenants_count():
    hungry = gang("r", 1, node="a", cpu=600)
    assert "CPUs or memory" in decide(gang("x", 0, node="a", cpu=500), hungry).waiting["r"].reason
    assert "other tenants" in decide(hungry, tenants={"a": {"cpu": 500}}).waiting["r"].reason


def test_a_run_that_only_other_tenants_keep_out_holds_up_the_queue_only_for_a_while():
    for waited, admitted in {0: [], 600: ["small"]}.items():
        queue = gang("big", 4, 4, apart=True, since=NOW - waited), gang("small", 1)
        assert list(decide(*queue, tenants={"a": {"gpus": 1}}).admitted) == admitted


def test_an_avoided_node_is_for_runs_that_name_it_or_cannot_do_without_it():
    queue = gang("any", 1), gang("named", 1, node="b")
    decisions = decide(*queue, running=[holder("x", a=4)], avoided={"b"})
    assert list(decisions.admitted) == ["named"]
    assert "keep failing runs" in decisions.waiting["any"].reason
    assert list(decide(gang("wide", 1, 1, apart=True), avoided={"b"}).admitted) == ["wide"]


def test_the_order_is_by_priority_then_use_then_age():
    usage = {("user", "ada"): 50.0, ("user", "bob"): 10.0}
    queue = gang("1", 1), gang("2", 1), gang("3", 1, user="bob"), gang("4", 1, user="bob")
    assert order(*queue, usage=usage) == "3142"
    assert (
        order(*queue, gang("5", 0, priority=1), gang("6", 1, user="new", priority=-1), usage=usage)
        == "531426"
    )
    assert order(*queue, running=[holder("x", a=4)]) == "3412"


def test_a_team_gets_one_share_however_many_it_has():
    many = [gang(name, 1, user=name, team="many") for name in "abc"]
    assert order(*many, gang("1", 1, team="few"), gang("2", 1, team="few")) == "a1b2c"
    assert order(*many, usage={("user", "a"): 9.0}) == "bca"


def test_a_deadline_orders_only_its_users_own_runs():
    for gpus in (0, 1):
        queue = (
            gang("1", gpus, user="bob"),
            gang("2", gpus),
            gang("3", gpus, deadline=9),
            gang("4", gpus, deadline=5),
        )
        assert order(*queue) == "1432"


def test_use_fades_by_half_lives():
    usage, ada = Usage(half_life=100), Owner("ada", "lab")
    usage.change(ada, 2, now=0)
    usage.change(ada, -2, now=1)
    usage.add_past(Owner("bob"), 2, start=0, end=1, now=50)
    readings = usage.at(now=100.5)
    assert [round(readings[account], 3) for account in (*ada.accounts, ("user", "bob"))] == [1, 1, 1]


def test_an_overdue_run_goes_first_but_not_its_whole_sweep():
    rules = {"usage": {("user", "ada"): 1e9}, "policy": Policy(patience=100)}
    sweep, light = [gang(name, 1, since=NOW - 150) for name in "12"], gang("3", 1, user="bob")
    assert order(*sweep, light, **rules) == "132"
    assert order(*sweep, light, running=[holder("x", since=NOW - 1, a=1)], **rules) == "312"
    urgent = replace(light, priority=1)
    assert order(sweep[0], urgent, **rules) == "31"
    assert order(replace(sweep[0], since=NOW - 200), urgent, **rules) == "13"


def test_only_what_ends_before_the_reservation_goes_early_and_the_shortest_first():
    queue = gang("big", 4, 4, apart=True), *(gang(str(s), 3, duration=s) for s in (300, 60, 20))
    decisions = decide(*queue, running=[holder("x", 60, a=4)])
    assert list(decisions.admitted) == ["20"]
    assert decisions.waiting["big"] == (1, "waiting for 8 GPUs to come free", NOW + 60)


def test_a_long_run_may_have_what_the_reservation_leaves():
    queue = gang("big", 3, 3, apart=True), gang("spare", 1, node="b"), gang("too many", 1, node="b")
    decisions = decide(*queue, running=[holder("x", 60, a=4)])
    assert list(decisions.admitted) == ["spare"]
    assert "kept for a run ahead of it" in decisions.waiting["too many"].reason


def test_with_no_time_limits_nothing_passes_that_could_be_in_the_way():
    queue = gang("big", 4), gang("short", 1, duration=1), gang("no gpus", 0)
    decisions = decide(*queue, running=[holder("x", a=1), holder("y", b=3)])
    assert list(decisions.admitted) == ["no gpus"]
    assert decisions.waiting["big"].start == math.inf


def test_estimates_follow_the_queue():
    queue = [gang(name, 4, duration=100) for name in "123"]
    waiting = decide(*queue, running=[holder("x", 10, a=4), holder("y", 50, b=4)]).waiting
    assert [wait.start - NOW for wait in waiting.values()] == [10, 50, 110]


def test_a_run_over_a_quota_waits_and_blocks_nobody():
    policy = Policy({("team", "lab"): Quota(runs={"debug": 1})}, Quota(gpus=4))
    queue = [gang("over", 2), gang("within", 1)]
    queue += [gang(name, 0, user=name, team="lab", kind="debug") for name in ("bob", "eve")]
    decisions = decide(*queue, running=[holder("x", 30, a=3)], policy=policy)
    assert set(decisions.admitted) == {"within", "bob"}
    assert decisions.waiting["over"].reason == "waiting for quota: the user ada may have 4 GPUs at once"
    assert decisions.waiting["over"].start == NOW + 30
    assert decisions.waiting["eve"].reason == "waiting for quota: the team lab may have 1 debug run at once"


def test_a_preemptible_run_borrows_only_what_nobody_else_wants():
    policy, borrower = Policy(each_user=Quota(gpus=4)), gang("borrower", 4, preemptible=True, priority=9)
    assert list(decide(borrower, running=FULL[:1], policy=policy).admitted) == ["borrower"]
    assert list(decide(borrower, gang("own", 4, user="bob"), running=FULL[:1], policy=policy).admitted) == [
        "own"
    ]


def test_who_may_be_preempted():
    def evicts(policy, priority):
        running = [holder("x", a=4), holder("y", b=4, preemptible=True)]
        return decide(
            gang("r", 4, user="bob", priority=priority), running=running, policy=policy
        ).evicted == ["y"]

    beyond, within, none = Policy(each_user=Quota(gpus=4)), Policy(each_user=Quota(gpus=8)), Policy()
    assert [evicts(beyond, priority) for priority in (-1, 0, 1)] == [True, True, True]
    assert [evicts(within, priority) for priority in (-1, 0, 1)] == [False, False, True]
    assert [evicts(none, priority) for priority in (-1, 0, 1)] == [False, True, True]


def test_as_few_are_evicted_as_needed_and_none_in_vain():
    small = [holder(f"s{n}", a=1, preemptible=True) for n in range(4)]
    running = [*small, holder("large", b=3, preemptible=True), holder("firm", b=1)]
    assert decide(gang("r", 3), running=running).evicted == ["large"]
    assert decide(gang("r", 4, 4, apart=True), running=running).evicted == []
    wide = holder("wide", a=2, b=2, preemptible=True)
    running = [holder("p", a=2, preemptible=True, since=1), holder("q", b=2, preemptible=True, since=1), wide]
    assert decide(gang("r", 2, 2, apart=True), running=running).evicted == ["wide"]


def test_no_more_are_evicted_while_enough_are_on_their_way_out():
    staying, going = holder("p", a=4, preemptible=True), holder("q", 5, b=4, preemptible=True)
    decisions = decide(gang("r", 4), running=[staying, replace(going, stopping=True)])
    assert (decisions.evicted, decisions.waiting["r"].start) == ([], NOW + 5)
    assert decide(gang("r", 4), running=[staying], leaving={"b": {"gpus": 4}}).evicted == []


def test_the_room_that_was_made_for_a_run_is_that_runs():
    first = decide(gang("r", 4), running=[holder("x", a=4), holder("victim", b=4, preemptible=True)])
    queue = gang("urgent", 4, priority=9), gang("r", 4)
    going = decide(*queue, running=FULL[:1], leaving={"b": {"gpus": 4}}, claims=first.claims)
    assert list(decide(*queue, running=FULL[:1], claims=going.claims).admitted) == ["r"]


def test_quota_is_kept_for_a_reservation_only_from_runs_that_would_outlast_it():
    queue = (
        gang("big", 4, 4, apart=True),
        gang("short", 1, duration=20),
        gang("long", 1, duration=99, node="c"),
    )
    nodes, policy = [*NODES, Node("c", {"gpus": 1})], Policy(each_user=Quota(gpus=8))
    decisions = decide(*queue, nodes=nodes, running=[holder("x", 60, user="bob", a=4)], policy=policy)
    assert list(decisions.admitted) == ["short"]
    assert "quota is kept" in decisions.waiting["long"].reason


def test_an_overdue_run_keeps_only_the_quota_that_it_lacks():
    policy = Policy({("team", "lab"): Quota(6)}, Quota(4), patience=1)
    queue = (
        gang("old", 4, team="lab", since=0),
        gang("own", 1, team="lab"),
        gang("mate", 3, user="bob", team="lab"),
    )
    assert list(decide(*queue, running=[holder("x", team="lab", a=2)], policy=policy).admitted) == ["mate"]


def test_one_users_many_different_requests_do_not_use_up_the_plan():
    stuck = [gang(str(n), 0, node="a", cpu=n + 1) for n in range(300)]
    decisions = decide(*stuck, gang("other", 1, user="bob", node="b"), leaving={"a": {"cpu": 1000}})
    assert list(decisions.admitted) == ["other"]


def test_no_estimate_is_given_behind_an_unknown_start():
    queue = gang("big", 4, 4, apart=True), gang("small", 1, duration=5)
    assert decide(*queue, running=[holder("x", a=1)]).waiting["small"].start == math.inf
