"""The hub's links to a real cluster break, and no run notices."""

import pytest

from tests.support.cluster import control_cluster
from tests.support.console import on
from tests.support.floods import DONE, START
from tests.support.proxy import ApiProxy
from tests.support.waiting import until

FOLLOW, LAUNCH_INIT = b"tail+-c", b"command=init"


@pytest.fixture
def proxy(k8s, tmp_path, cleanup):
    proxy = cleanup.enter_context(ApiProxy(tmp_path))
    k8s.pool["kubeconfig"] = proxy.kubeconfig
    return proxy


def counting(site):
    return f"n=0; until [ -e {site.shared}/go ]; do echo $((n += 1)); sleep 0.02; done"


def read_more(console):
    for _ in range(30):
        console.until(3)


def assert_each_line_once(console):
    assert console.codes == [10, 12, 13]
    assert console.lines == [f"{n}\n" for n in range(1, len(console.lines) + 1)]


def test_scenario_1_the_log_connection_breaks_twice(k8s, proxy, backend, ftp):
    init = k8s.script("init.sh", f"echo once >> {k8s.shared}/inits")
    profile = {"match": {}, "entry": f"echo 111Start111; {counting(k8s)}; echo 111Done111", "init": init}
    console = k8s.serve(profiles={"site": profile}, ftp={"url": ftp.url}).join().start()
    for _ in range(2):
        read_more(console)
        until(lambda: proxy.cut(FOLLOW))
    read_more(console)

    readers = ["exec", f"gpu0-pod-{backend.run_id()}", "-c", "log", "--", "pgrep", "-c", "-f", "^tail .* -f "]
    until(lambda: k8s.namespace.kubectl(*readers, check=False) == "1\n", "the earlier readers to go")
    k8s.open()
    console.until(13)
    assert_each_line_once(console)
    ftp.expect(START + "".join(console.lines).encode() + DONE)
    assert (k8s.shared / "inits").read_text() == "once\n"
    backend.expect(4, 5, 6, 7)


def test_scenario_13_the_init_execs_connection_drops(k8s, proxy, backend):
    inits, attempts = k8s.shared / "inits", []

    def meddle(link, data):
        """The first exec loses its script, the second its result."""
        if LAUNCH_INIT in link.sent and LAUNCH_INIT not in data and link not in attempts:
            attempts.append(link)
            link.deaf = len(attempts) == 2
            if len(attempts) == 1:
                link.cut()
                return data[: len(data) // 2]
        return data

    proxy.meddle = meddle
    entry = f"echo 111Start111; {k8s.gate()}; echo 111Done111"
    console = (
        k8s.serve_profile(entry=entry, init=k8s.script("init.sh", f"echo ran >> {inits}")).join().start()
    )
    until(inits.exists)
    assert (len(attempts), 6 in backend.codes()) == (2, False)

    attempts[1].cut()
    console.expect(10, 12)
    k8s.open()
    console.expect(13)
    assert (len(attempts), inits.read_text()) == (3, "ran\n")
    backend.expect(4, 5, 6, 7)


def test_a_blind_hub_fails_no_run_and_takes_new_ones(k8s, proxy, backend):
    hub = k8s.serve()
    hub.join(1).start(f"{k8s.gate()}; echo unseen").until(12)
    proxy.down = True
    proxy.cut()
    until(lambda: hub.get("/readyz")[0] == 503)
    hub.kill()
    hub.start(ready="/healthz")

    assert "cannot reach the API server" in hub.get("/readyz")[1]["pools"]["main"]
    watching, possible, impossible = hub.join(1), hub.join(2).start(), hub.join(3).start("true", on(5))
    assert "waiting for the pool main" in possible.expect(10, 11)["log"]
    impossible.expect(10, 11)
    k8s.open()
    until(lambda: k8s.has_exited(backend.run_id(1)))
    watching.expect_quiet()

    proxy.down = False
    watching.expect(3, 13)
    possible.expect(12, 13)
    assert "largest node" in impossible.expect(14)["log"]


def test_the_api_server_restarts_and_a_node_is_cut_off(k8s, backend, cleanup):
    hub = k8s.serve()
    console = hub.join().start(counting(k8s), on(1, 1))
    read_more(console)
    control_cluster("bounce-api")
    until(lambda: "rank 0: working again" in hub.output)

    complaints = hub.output.count("WARNING reading the log")
    cleanup.callback(control_cluster, "heal", "1")
    control_cluster("cut", "1")
    until(lambda: hub.output.count("WARNING reading the log") > complaints, "the hub to notice the cut")
    control_cluster("heal", "1")
    k8s.open()
    console.until(13)
    assert_each_line_once(console)
    backend.expect(4, 5, 6, 7)
    k8s.await_empty()
