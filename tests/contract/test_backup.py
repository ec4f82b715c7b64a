"""A backup of a live hub, and a hub that starts from it."""

import subprocess
import sys

from tests.support.api import S
from tests.support.floods import DONE, START
from tests.support.hub import clean_environment
from tests.support.waiting import until


def trainhub(hub, *words, **options):
    command = [sys.executable, "-m", "hub", words[0], "--config", hub.config, *words[1:]]
    return subprocess.run(
        command, env={**clean_environment(), **hub.variables}, capture_output=True, **options
    )


def test_a_restored_hub_has_all_that_was_there_and_settles_the_rest(site, ftp, tmp_path):
    hub, file = (
        site.serve(site.for_everyone, ftp={"url": ftp.url}),
        tmp_path / "hub.tar",
    )
    user = hub.api.as_user("7")
    user.ok("PUT", "/secrets/KEY", {"value": "sesame"})
    done = user.run('echo weights > "$HUB_MODEL_DIR/model"; echo trained')
    count = f"n=0; until [ -e {site.shared}/go ]; do echo $((n += 1)); sleep 0.01; done"
    user.submit(count, "/sessions/7/43", nodes=2, gpus=4)
    user.submit("echo late", "/sessions/7/44", gpus=1)
    user.stream(session="/sessions/7/43").until("log", "9\n")

    assert b"Backed up 3 runs" in trainhub(hub, "backup", file).stderr
    assert file.stat().st_mode & 0o777 == 0o600
    then = len(user.log(session="/sessions/7/43"))
    until(lambda: ftp.await_size(then + 100, tid=43))
    site.end_everything()
    archived = ftp.files(43)[0].read_bytes()
    hub.state.rename(tmp_path / "lost")

    assert b"Restored 3 runs" in trainhub(hub, "restore", "-", input=file.read_bytes()).stdout
    hub.start()
    assert user.ok("GET", S) == done
    assert user.log() == START + b"trained\n" + DONE
    site.open()
    survivor = user.until("succeeded", "failed", session="/sessions/7/43")
    if site.pool["backend"] != "local":
        numbers = user.log(session="/sessions/7/43").split()[1:-1]
        assert (survivor["state"], numbers) == ("succeeded", [b"%d" % n for n in range(1, len(numbers) + 1)])
    else:
        assert (survivor["reason"], bool(survivor["ranks"][0]["gap"])) == ("node_lost", True)
    user.until("succeeded", session="/sessions/7/44")
    assert (
        user.run('grep weights "$HUB_MODEL_DIR/model" && [ "$KEY" = sesame ]', secrets=["KEY"])["state"]
        == "succeeded"
    )
    until(lambda: hub.query("SELECT count(*) FROM runs WHERE archived") == [(4,)])
    assert ftp.files(43)[0].read_bytes().startswith(archived)


def test_linked_folders_are_followed_and_mistakes_refused(local, tmp_path):
    hub, file = local.hub, tmp_path / "hub.tar"
    local.configure()
    assert b"holds no hub's database" in trainhub(hub, "backup", file).stderr
    hub.state.mkdir()
    (tmp_path / "elsewhere").mkdir()
    (hub.state / "logs").symlink_to(tmp_path / "elsewhere")
    hub.start().api.run("printf 'in%s' side")
    assert b"inside the state folder" in trainhub(hub, "backup", hub.state / "hub.tar").stderr
    whole = trainhub(hub, "backup", "-").stdout
    assert b"111Start111\ninside" in whole
    assert b"restore into an empty folder" in trainhub(hub, "restore", "-", input=whole).stderr

    hub.variables["TRAINHUB_SERVER__STATE"] = str(tmp_path / "new")
    for broken in (whole[: len(whole) // 2], whole[: whole.rindex(b"complete")], b"not a tar file"):
        refusal = trainhub(hub, "restore", "-", input=broken)
        assert (refusal.returncode, b"cut short" in refusal.stderr) == (2, True)
        assert list((tmp_path / "new").iterdir()) == []
