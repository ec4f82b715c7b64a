"""Every pool accounts for what its runs have held."""

import time
from datetime import datetime

import pytest

from tests.support.api import S
from tests.support.waiting import until


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def test_use_ends_with_the_ranks_although_the_hub_was_down_and_outlasts_the_session(site):
    hub = site.serve(site.for_everyone, teams={"lab": {"members": ["7"]}})
    user = hub.api.as_user("7")
    run_id = user.submit(site.gate(), nodes=2, gpus=3)["run_id"]
    admitted = moment(user.until("running")["admitted_at"])
    (so_far,) = user.ok("GET", "/usage")["items"]
    assert (so_far["runs"], so_far["gpu_seconds"] > 0, sum(so_far["outcomes"].values())) == (1, True, 0)

    hub.kill()
    opened = time.time()
    site.open()
    until(lambda: site.has_exited(run_id))
    exited = time.time()
    time.sleep(1)
    done = hub.start().api.until("succeeded")
    user.ok("DELETE", S)

    (total,) = hub.restart().api.ok("GET", "/usage?by=team&user=7")["items"]
    assert (total["key"], total["runs"], total["outcomes"]["succeeded"]) == ("lab", 1, 1)
    assert opened - 0.01 <= admitted + total["gpu_seconds"] / 6 <= exited + 0.01
    assert total["queue_seconds"] == pytest.approx(admitted - moment(done["created_at"]), abs=0.01)
    gpu_type = user.ok("GET", "/cluster")["nodes"][0]["gpu_type"]
    assert gpu_type in [each["key"] for each in user.ok("GET", "/usage?by=gpu_type")["items"]]
