"""A failed run is followed by another, and nodes that keep failing runs are avoided."""

from datetime import datetime

from tests.support.api import S
from tests.support.waiting import until

RESUME = 'cd "$HUB_MODEL_DIR"; echo step >> checkpoint; steps=$(wc -l < checkpoint); echo "at $steps"'
BAD_GPU = "echo 'CUDA error: uncorrectable ECC error encountered'; exit 1"


def test_a_retry_resumes_from_the_checkpoint_on_another_node(site, backend):
    hub = site.serve()
    console = hub.join()
    hub.api.submit(f'{RESUME}; [ "$steps" = 2 ]', retries=3)
    last = hub.api.client.wait("7/42", run=1)

    first = hub.api.ok("GET", f"{S}?run=1")
    assert (first["state"], first["next_run"], first["ranks"][0]["node"]) == ("failed", 2, "node1")
    assert (last.state, last.run, last.retry, last.next_run, last.ranks[0].node) == (
        "succeeded",
        2,
        1,
        None,
        "node2",
    )
    console.until(13)
    assert ([code for code in console.codes if code != 11], console.lines) == (
        [10, 12, 10, 12, 13],
        ["at 1\n", "at 2\n"],
    )
    backend.expect(4, 5, 6, 4, 5, 6, 7)


def test_retries_keep_their_age_back_off_without_blocking_and_run_out(local, backend):
    hub, note = local.serve({"nodes": 1}), f'echo "$HUB_TASK.$HUB_RUN" >> {local.shared}/order'
    hub.api.submit(f"{note}; {local.gate()}; exit 1", gpus=4, retries=2)
    hub.api.submit(note, "/sessions/7/43", gpus=4)
    local.open()
    until(lambda: hub.api.ok("GET", S)["run"] == 3)
    last = hub.restart().api.client.wait("7/42")

    assert (local.shared / "order").read_text().split() == ["42.1", "42.2", "43.1", "42.3"]
    assert (last.state, last.run, last.next_run) == ("failed", 3, None)
    assert (datetime.fromisoformat(last.started_at) - datetime.fromisoformat(last.created_at)).seconds >= 5
    backend.expect(*[4, 5, 6] * 3, 8, repeats=True)


def test_a_stop_ends_the_retries_also_while_the_failed_run_is_stopping(local, api, backend):
    lingers = f"trap '{local.gate()}; exit' TERM; touch {local.shared}/ready; sleep 600 & wait"
    api.submit(f'if [ "$RANK" = 0 ]; then {lingers}; fi; {local.gate("ready")}; exit 1', nodes=2, retries=5)
    assert api.until("stopping")["detail"] == "a rank has failed, and the others are being stopped"
    api.ok("POST", f"{S}/stop")
    local.open()
    assert api.until("failed")["next_run"] is None
    backend.expect(4, 5, 6, 8)


def test_a_node_that_keeps_failing_runs_is_avoided_for_a_while_unless_it_is_named(local):
    hub = local.serve(scheduler={"avoid_for": "1h"})

    def avoided():
        return [node["avoided"] for node in hub.api.ok("GET", "/cluster")["nodes"]]

    for task in range(4):
        hub.api.run("exit 1", f"/sessions/7/bug{task}")
    assert avoided() == [None, None]
    for task in range(2):
        hub.api.run(BAD_GPU, f"/sessions/7/gpu{task}", gpus=1)
    hub.restart()
    assert avoided() == ["3 runs in a row failed on it, the last with exit_code", None]

    hub.api.submit(local.gate(), "/sessions/7/first", gpus=4)
    hub.api.submit("true", "/sessions/7/second", gpus=4)
    assert hub.api.until("running", session="/sessions/7/first")["ranks"][0]["node"] == "node2"
    assert hub.api.ok("GET", "/sessions/7/second")["state"] == "queued"
    hub.api.ok("POST", "/sessions/7/second/stop")
    assert hub.api.run(node_names=["node1"])["state"] == "succeeded"
    assert avoided() == [None, None]
