"""Old logs and volumes go, but only if the site says so, and never a log that the archive lacks."""

from tests.support.api import S
from tests.support.floods import DONE, START
from tests.support.waiting import until


def test_a_log_stays_until_it_is_archived_and_a_volume_while_it_is_used(site, ftp):
    ftp.stop()
    hub = site.serve(ftp={"url": ftp.url}, retention={"logs": 1, "volumes": 1})
    api = hub.api
    api.submit(f'touch "$HUB_MODEL_DIR/mine"; {site.gate()}; ls "$HUB_MODEL_DIR"/mine', "/sessions/7/43")
    run_id = api.run('echo kept; touch "$HUB_MODEL_DIR/old"')["run_id"]
    until(lambda: api.ok("GET", S)["warnings"] == ["the session's volume was removed, by retention.volumes"])
    until(lambda: len(site.volumes()) == 1)
    assert api.log() == START + b"kept\n" + DONE

    ftp.start()
    until(lambda: not hub.log(run_id).parent.exists(), "the log to be removed")
    ftp.expect(START + b"kept\n" + DONE)
    assert "(retention.logs), and is in the FTP archive" in api.call("GET", f"{S}/log").problem(410)
    assert "retention.logs" in api.stream().until("gap")["detail"]

    site.open()
    assert api.until("succeeded", "failed", session="/sessions/7/43")["state"] == "succeeded"
    assert api.run('[ ! -e "$HUB_MODEL_DIR/old" ]')["state"] == "succeeded"
