"""Commands and codes, as a console sees them."""

import json

from tests.support.console import on


def test_the_first_message_only_joins_and_later_ones_are_laid_over_it(local, backend):
    hub = local.serve()
    console = hub.connect("any/path")
    console.send(
        2, ids={"uid": 7, "tid": 42}, command="START", cmd="echo one", selectedNodes=on(1), admin=True
    )
    assert console.receive() == {
        "type": 0,
        "content": {
            "log": "",
            "resourceInfo": {
                "nodesListerName": "node1,node2,",
                "nodesListerLabel": console_labels(hub),
                "nodesListerStatus": "online,online,",
            },
        },
    }
    console.expect_quiet()

    console.send(command="START", cmd=None)
    console.until(13)
    console.socket.send(
        json.dumps({"TYPE": 2, "Content": {"COMMAND": "START", "CMD": "echo two", "novel": []}})
    )
    console.until(13)
    assert console.lines == ["one\n", "two\n"]

    another = hub.restart().join()
    another.send(command="START")
    another.until(13)
    assert (another.greeting["type"], another.lines) == (13, ["two\n"])


def console_labels(hub):
    """They name this machine's GPUs, if it has any."""
    labels = hub.join(0).greeting["content"]["resourceInfo"]["nodesListerLabel"]
    assert labels.count(",") == 2
    return labels


def test_start_while_active_only_resends_the_state(local, backend):
    hub = local.serve()
    running, waiting = hub.join(1).start(local.gate(), on(4)), hub.join(2)
    running.expect(10, 12)
    waiting.start().expect(10, 11)

    running.start("echo never").expect(12)
    waiting.start("echo never").expect(11)
    assert hub.join(2).greeting["type"] == 11
    local.open()
    running.expect(13)
    waiting.expect(12, 13)
    backend.expect(4, 5, 6, 7, tid=1)


def test_runs_start_in_order_of_arrival_and_a_queued_one_can_be_stopped(local, backend):
    hub = local.serve()
    hub.join(1).start(local.gate(), on(3)).expect(10, 12)
    large, small = hub.join(2), hub.join(3)
    large.start("true", on(4)).expect(10, 11)
    assert "kept for a run ahead" in small.start("true", on(1)).expect(10, 11)["log"]

    large.send(command="STOP")
    assert large.expect(14)["log"] == "the run was stopped on request"
    backend.expect(4, 8, tid=2)
    small.expect(12, 13)


def test_restart_starts_nothing_and_sends_no_14(local, backend):
    console = local.serve().join().start("sleep 600")
    console.expect(10, 12)
    console.send(command="RESTART")
    backend.expect(4, 5, 6, 8)
    console.send(command="RESTART")
    console.expect_quiet()
    assert local.hub.join().greeting["type"] == 15


def test_a_stop_takes_back_a_stored_start(local, backend):
    console = local.serve().join().start(f"trap '{local.gate()}; exit' TERM; echo ready; sleep 600 & wait")
    console.until_line("ready")
    for command in ("RESTART", "START", "STOP"):
        console.send(command=command)
    console.expect_quiet()
    local.open()
    console.expect(14)
    console.expect_quiet()
    backend.expect(4, 5, 6, 8)


def test_reset(local):
    hub = local.serve()
    console, other = hub.join(), hub.join()
    console.start(local.gate()).expect(10, 12)
    console.send(command="RESET")
    assert "run 1 is running" in console.expect(-1)["log"]
    local.open()
    console.expect(13)

    for _ in range(2):
        console.send(command="RESET")
        console.expect(15)
    other.expect(10, 12, 13, 15)
    other.expect_quiet()

    console = hub.restart().join()
    assert console.greeting["type"] == 15
    console.start().expect(10, 12, 13)
    assert hub.join().greeting["type"] == 13


def test_limits_are_named(local, backend):
    hub = local.serve(limits={"ranks": 2, "queued_per_user": 1})
    assert "limits.ranks is 2" in hub.join(1).start("true", on(0, 0, 0)).expect(14)["log"]
    hub.join(2).start(local.gate(), on(4)).expect(10, 12)
    hub.join(3).start().expect(10, 11)
    assert "limits.queued_per_user" in hub.join(4).start().expect(14)["log"]
    assert hub.join(4).greeting["type"] == 14
    backend.expect(8, tid=4)


def test_many_consoles_racing_to_start_make_one_run(local, backend):
    hub = local.serve()
    consoles = [hub.join() for _ in range(10)]
    for console in consoles:
        console.start(f"{local.gate()}; echo once")
    for console in consoles:
        console.socket.send("?")
        while console.next()["type"] != -1:
            pass
    local.open()
    for console in consoles:
        console.until(13)
        assert console.lines == ["once\n"]
    backend.expect(4, 5, 6, 7)
