import json

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.console import on


def order(**content):
    return json.dumps({"type": 2, "content": content})


BAD = {
    "{": "not JSON",
    "": "not JSON",
    "[1]": "must be a JSON object",
    "[" * 50_000: "not JSON",
    '{"type": 2, "content": {"cmd": "\\ud800"}}': "not JSON",
    b'{"type": 2}': "binary",
    '{"type": 2}': "no command",
    '{"content": {"command": "STOP"}}': "no type",
    '{"type": "2", "content": {"command": "STOP"}}': "type must be an integer",
    '{"type": 1, "content": {"command": "STOP"}}': "needs type 2",
    '{"type": 2, "content": 5}': "content must be a JSON object",
    order(command="DANCE", cmd="echo changed"): "'DANCE' is not a command",
    order(command="STOP", ids={"uid": 7, "tid": 43}): "cannot change",
    order(command="START", cmd=["ls"]): "cmd must be a string",
    order(command="START", cmd="a\0b"): "NUL",
    order(command="START", cmd="echo changed", selectedNodes="node1"): "must be a list",
    order(command="START", selectedNodes=[{"gpuNum": -1}]): "selectedNodes[0].gpuNum must not be negative",
    order(command="START", selectedNodes=[{"gpuNum": True}]): "must be an integer",
    order(command="START", modelType=1.5): "modelType must be an integer",
    order(command="START", cmd="x" * 2**20): "limits.message_bytes is 1048576",
}


def test_a_malformed_message_is_answered_and_changes_nothing(local, backend):
    hub = local.serve()
    bystander = hub.join()
    console = hub.join().start(f"{local.gate()}; echo unchanged")
    console.expect(10, 12)
    for message, cause in BAD.items():
        console.socket.send(message)
        assert cause in console.expect(-1)["log"]

    local.open()
    console.expect(3, 13)
    console.send(command="START")
    assert console.expect(10, 12, 3)["log"] == "unchanged\n"
    bystander.expect(10, 12, 3, 13, 10, 12, 3, 13)


def test_a_bad_first_message_is_answered_and_closes_the_socket(local):
    hub = local.serve()
    ids = [{}, {"uid": 7}, {"uid": "7", "tid": 42}, {"uid": "../x", "tid": 1}, {"uid": -1, "tid": 2**64}]
    for message in ["{", b"\0", order(command="START"), *(order(ids=each) for each in ids)]:
        console = hub.connect()
        console.socket.send(message)
        assert console.expect(-1)["log"]
        with pytest.raises(ConnectionClosed):
            console.receive()


def test_a_huge_message_closes_only_its_own_socket(local):
    hub = local.serve(limits={"message_bytes": 1024})
    bystander, console = hub.join(), hub.join()
    console.socket.send("x" * 5000)
    with pytest.raises(ConnectionClosed) as closed:
        console.receive()
    assert closed.value.rcvd.code == 1009
    bystander.start().expect(10, 12, 13)


def test_a_silent_socket_is_told_why_it_is_closed(local):
    assert "limits.first_message" in local.serve(limits={"first_message": 0.2}).connect().expect(-1)["log"]


def test_orders_that_come_too_early(local, backend):
    console = local.serve().join()
    console.send(command="STOP")
    assert console.expect(-1)["log"] == "there is no active run to stop"
    console.send(command="START")
    assert "cmd is empty" in console.expect(14)["log"]
    console.send(command="START", cmd="true")
    assert "selectedNodes is empty" in console.expect(14)["log"]
    console.send(command="START", selectedNodes=on(1), cmd=": " + "x" * 200_000)
    assert "cmd has 200002 bytes" in console.expect(14)["log"]
    console.start(": " + "x" * 100_000).expect(10, 12, 13)
    backend.expect(8, 8, 8, 4, 5, 6, 7)
