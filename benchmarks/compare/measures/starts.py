"""From a submission to the command's first line at a viewer."""

import random
import statistics
import time
from collections.abc import Iterator

from benchmarks.compare.bench import Bench
from benchmarks.compare.jobs import Gate
from benchmarks.compare.servers import hub, ray
from benchmarks.compare.servers.kubernetes import BareCluster, manifests_of
from benchmarks.compare.table import Row, fraction_of_ray, within
from benchmarks.compare.trials import first_line_time
from hub.k8s.names import SESSION_LABEL
from tests.support.cluster import Namespace


def local(bench: Bench) -> Iterator[Row]:
    with hub.serving(bench.folder) as server, bench.profiled(server.pid):
        waits = []
        for _ in range(7 * bench.repeats):
            waits.append(first_line_time(server))
            server.site.await_empty()
    theirs = None
    if bench.with_ray:
        with ray.serving() as head:

            def after_a_rest() -> float:
                time.sleep(2)  # in which it clears away the last job, and may start a spare worker
                return first_line_time(head)

            theirs = bench.repeat(after_a_rest)
    what = "Submit to first line, local pool"
    yield Row(what, "ms", statistics.median(waits), "Ray", theirs, fraction_of_ray(25))


def kubernetes(bench: Bench) -> Iterator[Row]:
    ours, theirs = [], []
    with hub.serving(bench.folder, kubernetes=True) as server, Namespace() as namespace:
        server.spec, bare, own = {"nodes": 2}, BareCluster(namespace, bench.folder), server.site.namespace
        for _ in range(2 * bench.repeats - 1):
            gate = Gate(bench.folder)
            with bench.profiled(server.pid):
                _fall_out_of_step()
                ours.append(first_line_time(server, then=gate.wait))
            session = own.get("pods")[0]["metadata"]["labels"][SESSION_LABEL]
            manifests = manifests_of(own, f"{SESSION_LABEL}={session}")
            gate.open()
            server.site.await_empty()
            _fall_out_of_step()
            theirs.append(bare.create(manifests))
            namespace.kubectl("delete", "pods", "--all", "--grace-period=1")
    what, waits = "Submit to first line, two nodes on Kubernetes", map(statistics.median, (ours, theirs))
    yield Row(what, "s", next(waits), "the same pods by hand, until Running", next(waits), within(0.5, "s"))


def _fall_out_of_step() -> None:
    """A kubelet looks at its containers once a second, and a deletion ends in step with that."""
    time.sleep(random.random())
