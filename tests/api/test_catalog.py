"""The catalog, benchmarks, uploads and sharing, on a local pool."""

import gzip
import os

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.api import S

TEAMS = {"lab": {"members": ["7", "9"]}}


def refusal(api, status=422, **spec):
    return api.call("POST", f"{S}/runs", {"command": "true", **spec}).problem(status)


def test_the_catalog_shows_and_gives_each_user_only_its_own(local):
    datasets = {
        "cifar": {"path": "/", "description": "Small images"},
        "faces": {"path": "/", "description": "Private images", "teams": ["lab"]},
        "notes": {"path": "/", "users": ["8"]},
    }
    catalog = {"datasets": datasets, "sizes": {"two": {"gpus": 2}}, "restrict": True}
    admin = local.serve({"shared": True}, catalog=catalog, teams=TEAMS).api
    user = admin.as_user("7")

    first = user.ok("GET", "/catalog?limit=2")
    assert [item["name"] for item in first["items"]] == ["two", "cifar"]
    assert [item["name"] for item in user.ok("GET", f"/catalog?after={first['next']}")["items"]] == ["faces"]
    assert [item["name"] for item in user.client.catalog(search="IMAGES priv")] == ["faces"]
    assert len(list(admin.client.catalog(kind="dataset"))) == 3

    for caller in (user, admin):
        assert "none named 'notes' for user 7" in refusal(caller, datasets=["notes"])
    assert "give `size` instead" in refusal(user, 403, gpus=1)
    assert "give `size` instead" in refusal(user, 403, roles={"a": {"size": "two", "cpus": 1}})
    assert user.run(size="two", datasets=["faces"])["ranks"][0]["gpus"] == 2
    assert user.ok("POST", f"{S}/restart")["ranks"][0]["gpus"] == 2


def test_a_benchmark_checks_for_its_files_and_keeps_only_real_scores(local, tmp_path):
    benchmark = {
        "evaluator": {"path": "/"},
        "command": "sh job.sh",
        "requires": ["job.sh"],
        "time_limit": "1m",
    }
    admin = local.serve({"shared": True}, catalog={"benchmarks": {"b": benchmark}}).api
    user, other, code = admin.as_user("7"), admin.as_user("8"), tmp_path / "code"
    code.mkdir()
    (code / "other.sh").touch()
    assert "takes none" in refusal(user, benchmark="b")
    assert "lacks job.sh" in refusal(user, command="", benchmark="b", code=user.client.upload("42", code))

    for written, detail in {
        "": "wrote no scores",
        '{"a": NaN}': "not JSON",
        '{"a": "high"}': "not a number: 'a'",
        '{"a": 1}': "succeeded",
    }.items():
        (code / "job.sh").write_text(f"echo '{written}' > $HUB_SCORES")
        done = user.run("", benchmark="b", code=user.client.upload("42", code))
        assert (detail in done["detail"], done["time_limit"]) == (True, 60)
    assert [(each.run, each.scores) for each in admin.client.scores("b")] == [(4, {"a": 1})]
    assert list(other.client.scores("b")) == []
    user.client.share("42", users=["8"])
    assert len(list(other.client.scores("b"))) == 1


def test_uploads_have_limits_and_owners(local):
    limits = {"upload_bytes": "2Mi", "upload_bytes_per_user": "3Mi"}
    api = local.serve({"shared": True}, limits=limits).api

    def upload(body):
        return api.call("POST", f"{S}/uploads", body)

    digest = upload(gzip.compress(os.urandom(2_000_000))).json["id"]
    assert "limits.upload_bytes, which is 2Mi" in upload(gzip.compress(os.urandom(2**21))).problem(413)
    assert "upload_bytes_per_user" in upload(gzip.compress(os.urandom(2_000_000))).problem(429)
    assert ".tar.gz" in upload(b"text").problem(422)
    assert [path.name for path in local.hub.state.glob("uploads/*/*")] == [digest]
    spec = {"command": "true", "code": {"upload": digest}}
    assert "user 8 has no upload" in api.call("POST", "/sessions/8/t/runs", spec).problem(422)
    assert "cannot unpack" in api.run(**spec)["detail"]


def test_a_shared_session_can_be_read_and_no_more(local):
    admin = local.serve({"shared": True}, teams=TEAMS).api
    owner, guest, mate = map(admin.as_user, "789")
    owner.run('echo model > "$HUB_MODEL_DIR/m"', env={"KEY": "private"})
    base = {"command": 'grep model "$HUB_BASE_MODEL_DIR/m"', "continue_from": "7/42"}
    assert "no session 7/42 that user 8 may see" in guest.call("POST", "/sessions/8/t/runs", base).problem(
        422
    )

    owner.ok("PUT", f"{S}/shares", {"users": ["8"], "teams": ["lab"]})
    stream = guest.stream()
    stream.until("end")
    assert "private" not in str([stream.frames, mate.ok("GET", S), guest.ok("GET", "/sessions?shared=true")])
    assert [each.task for each in mate.client.sessions(shared=True)] == ["42"]
    assert (guest.call("GET", f"{S}/files/m").body, guest.log()) == (b"model\n", owner.log())
    assert guest.run(session="/sessions/8/t", **base)["state"] == "succeeded"
    for method, path in [("POST", "/restart"), ("DELETE", ""), ("PUT", "/shares"), ("POST", "/stop")]:
        assert "only for reading" in guest.call(method, S + path, {}).problem(403)
    for socket in ("shell", "forward?port=1"):
        assert guest.refused_socket(socket).status == 403
        assert admin.as_user("6").refused_socket(socket).status == 404

    owner.ok("PUT", f"{S}/shares", {"teams": ["lab"]})
    with pytest.raises(ConnectionClosed, match="no longer shared"):
        stream.next()
    guest.call("GET", S).problem(404)
    owner.ok("DELETE", S)
    owner.run()
    mate.call("GET", S).problem(404)


def test_an_administrator_stops_all_runs_of_a_user_or_a_team(local):
    api = local.serve(teams=TEAMS).api
    names = [f"/sessions/{user}/{task}" for task in "ab" for user in "789"]
    for name in names:
        api.submit("sleep 600", name, gpus=4)
    assert api.ok("POST", "/stop", {"team": "lab"}) == {"stopped": 4}
    api.until("running", session="/sessions/8/b")
    assert api.ok("POST", "/stop", {"user": "8"}) == {"stopped": 2}
    assert [bool(api.until("stopped", session=name)["ranks"][0]["node"]) for name in names] == [
        1,
        1,
        0,
        0,
        1,
        0,
    ]
    api.call("POST", "/stop", {}).problem(422)
