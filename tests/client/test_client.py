import pytest

import trainhub
from hub.client import receiving
from hub.client.credentials import find_credentials, save_login
from hub.client.events import session_from
from tests.support.floods import DONE, START
from tests.support.relay import Relay
from tests.support.waiting import free_port
from trainhub import ApiError, Client, ClientError, End, Log, Offline, Unreachable


def test_submit_follow_wait_and_stop(local, api):
    client = api.as_user("ada").client
    assert client.submit("t", command="echo hi; sleep 600", gpus=1, labels={"a": "b"}).state == "queued"
    next(event for event in client.follow("t") if isinstance(event, Log) and "hi" in event.text)
    client.stop("t")
    session = client.wait("ada/t")
    assert (session.state, session.ended, session.ranks[0].exit_code) == ("stopped", True, 143)
    assert list(client.sessions(labels=["a=b"])) == [session]
    assert b"".join(client.log("t")).startswith(START + b"hi\n")
    client.delete("t")
    with pytest.raises(ApiError) as error:
        client.wait("t")
    assert (error.value.status, error.value.detail) == (404, "there is no session ada/t")


def test_a_submission_whose_answer_is_lost_makes_one_run(api, cleanup):
    allowances = iter([float("inf"), 1, 20])
    relay = cleanup.enter_context(Relay(api.port, allowance=lambda: next(allowances, float("inf"))))
    assert Client(relay.url, api.token).submit("t", command="true").run == 1
    assert len(relay.connections) == 4


def test_following_goes_on_after_a_silent_death_as_on_a_laptop_that_slept(local, api, cleanup, monkeypatch):
    monkeypatch.setattr(receiving, "_PING_SECONDS", 1)
    relay = cleanup.enter_context(Relay(api.port))
    api.submit(f"seq 1000; {local.gate()}; echo $RANK", nodes=2)
    api.stream("?ranks=0").until("log", "1000")
    api.stream("?ranks=1").until("log", "1000")

    logs, kinds = [b"", b""], []
    for event in Client(relay.url, api.token).follow("7/42", tail=5):
        kinds.append(type(event))
        if isinstance(event, Log):
            logs[event.rank] += event.data
            if not relay.frozen:
                relay.freeze()
                local.open()
    assert logs == [b"1000\n0\n" + DONE, b"1000\n1\n" + DONE]
    assert (len(relay.connections) > 1, kinds[-1]) == (True, End)


def test_following_ends_when_the_token_is_revoked(api):
    made = api.ok("POST", "/tokens", {"user": "7"})
    events = Client(api.url, made["token"]).follow("42")
    next(events)
    api.ok("DELETE", f"/tokens/{made['id']}")
    with pytest.raises(ApiError, match="revoked"):
        next(events)


def test_a_hub_that_was_never_there_and_a_bad_name_fail_at_once():
    client = Client(f"http://127.0.0.1:{free_port()}", "token", patience=600)
    with pytest.raises(Unreachable, match="Connection refused"):
        client.get("a/b")
    with pytest.raises(ClientError, match="should be a name"):
        client.get("a/../../tokens")


def test_a_token_from_a_file_goes_only_to_its_own_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    for name in ("TRAINHUB_URL", "TRAINHUB_TOKEN", "TRAINHUB_SERVER__STATE"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "state").mkdir()
    (tmp_path / "state/url").write_text("http://127.0.0.1:9000\n")
    (tmp_path / "state/admin.token").write_text("local\n")
    assert find_credentials(None, None) == ("http://127.0.0.1:9000", "local")

    save_login("https://hub.example", "saved")
    assert find_credentials(None, None) == ("https://hub.example", "saved")
    assert find_credentials("http://localhost:9000/", None)[1] == "local"
    with pytest.raises(ClientError, match=r"no token for https://other\.example"):
        find_credentials("https://other.example", None)


def test_what_a_later_hub_adds_is_ignored():
    session = session_from({"user": "a", "task": "b", "novel": 1, "queue": {"position": 2, "novel": 1}})
    assert session == trainhub.Session("a", "b", queue=trainhub.QueuePlace(2))


def test_a_log_that_cannot_be_read_is_an_outage_not_a_crash(local, api):
    log = local.hub.log(api.run()["run_id"])
    local.hub.restart()
    log.rename(log.with_suffix(".away"))
    log.mkdir()
    api.refused_stream("?tail=5").problem(503)
    events = api.client.follow("7/42")
    next(event for event in events if isinstance(event, Offline))
    local.hub.kill()
    log.rmdir()
    log.with_suffix(".away").rename(log)
    local.hub.start()
    assert b"".join(event.data for event in events if isinstance(event, Log)) == START + DONE
