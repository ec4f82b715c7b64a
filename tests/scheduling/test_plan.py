from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from hub.model.nodes import Need, Node
from hub.scheduling.plan import Candidate, Pause, Snapshot, plan

NODES = [Node("a", {"gpus": 4, "cpu": 1000}), Node("b", {"gpus": 4, "cpu": 1000})]


def gang(name, *gpus, node=None, **more):
    return Candidate(name, [Need({"gpus": count}, node) for count in gpus], **more)


def decide(*queue, nodes=NODES, used=None):
    return plan(Snapshot(nodes, used or {}, queue), now=10)


ranks = st.lists(st.tuples(st.integers(0, 5), st.sampled_from([None, "a", "b"])), min_size=1, max_size=4)


@given(st.lists(ranks, max_size=8), st.integers(0, 6))
def test_gangs_are_whole_in_order_and_within_what_is_free(requests, taken):
    queue = [
        Candidate(str(n), [Need({"gpus": g}, node) for g, node in each]) for n, each in enumerate(requests)
    ]
    decisions, load = decide(*queue, used={"a": {"gpus": taken}}), Counter()
    for run_id, placement in decisions.admitted.items():
        for (node, resources), need in zip(placement, queue[int(run_id)].needs, strict=True):
            assert need.node in (None, node)
            load[node] += resources["gpus"]

    assert load["a"] <= max(0, 4 - taken)
    assert load["b"] <= 4
    blocked = [int(run_id) for run_id, reason in decisions.waiting.items() if "come free" in reason]
    assert all(int(admitted) < first for admitted in decisions.admitted for first in blocked)


def test_small_ranks_are_packed_after_pinned_ones_have_chosen():
    needs = [Need({"gpus": 1}), Need({"gpus": 4}), Need({"gpus": 3}, "a")]
    assert [node for node, _ in decide(Candidate("r", needs)).admitted["r"]] == ["a", "b", "a"]


def test_a_run_that_waits_for_a_node_blocks_nobody():
    nodes = [NODES[0], Node("b", {"gpus": 4}, online=False)]
    decisions = decide(gang("pinned", 1, node="b"), gang("gone", 1, node="c"), gang("later", 1), nodes=nodes)
    assert list(decisions.admitted) == ["later"]
    assert decisions.waiting["pinned"] == "waiting for b: offline or cordoned"
    assert "no node named 'c'" in decisions.waiting["gone"]


def test_only_a_run_that_was_never_vetted_is_refused_later():
    assert list(decide(gang("new", 8, vetted=False), gang("old", 8)).refused) == ["new"]


def test_a_paused_run_keeps_its_place():
    assert decide(gang("first", 1, pause=Pause(11, "quota")), gang("second", 1)).admitted == {}
    assert list(decide(gang("first", 1, pause=Pause(11, "", blocks=False)), gang("second", 1)).admitted) == [
        "second"
    ]
    assert list(decide(gang("first", 1, pause=Pause(9, ""))).admitted) == ["first"]


def test_other_resources_count_too():
    hungry = Candidate("r", [Need({"gpus": 1, "cpu": 600}, "a")])
    assert "CPUs or memory" in decide(hungry, used={"a": {"cpu": 500}}).waiting["r"]


def test_a_gang_that_only_fits_one_way_is_found():
    nodes = [Node(name, {"gpus": 8}) for name in "ab"]
    assert (
        "".join(node for node, _ in decide(gang("r", 4, 3, 3, 2, 2, 2), nodes=nodes).admitted["r"])
        == "abbbaa"
    )
