"""From a job's print to its viewer."""

from collections.abc import Iterator

from benchmarks.compare.bench import Bench
from benchmarks.compare.servers import hub, ray
from benchmarks.compare.servers.kubernetes import BareCluster
from benchmarks.compare.servers.raw import RawServer
from benchmarks.compare.table import Row, fraction_of_ray, within
from benchmarks.compare.trials import Delays, Server, delays
from tests.support.cluster import Namespace

LINES = 1000


def _in_turns(bench: Bench, server: hub.HubServer, peer: Server) -> list[Delays]:
    """Taking turns, both meet the same noise."""
    with bench.profiled(server.pid):
        rounds = [
            [delays(each, bench.folder, bench.sized(LINES)) for each in (server, peer)]
            for _ in range(bench.repeats)
        ]
    return [Delays.typical(repeats) for repeats in zip(*rounds, strict=True)]


def local(bench: Bench) -> Iterator[Row]:
    with hub.serving(bench.folder) as server:
        ours, raw = _in_turns(bench, server, RawServer())
    theirs = None
    if bench.with_ray:
        with ray.serving() as head:
            theirs = delays(head, bench.folder, bench.sized(LINES))
    what = "Print to viewer, local pool"
    yield Row(f"{what}, median", "ms", ours.median, "Ray", theirs and theirs.median)
    yield Row(f"{what}, p99", "ms", ours.p99, "Ray", theirs and theirs.p99, fraction_of_ray(200))
    yield Row(f"{what}, p99", "ms", ours.p99, "raw TCP", raw.p99)


def kubernetes(bench: Bench) -> Iterator[Row]:
    with hub.serving(bench.folder, kubernetes=True) as server, Namespace() as namespace:
        ours, bare = _in_turns(bench, server, BareCluster(namespace, bench.folder))
    what = "Print to viewer, Kubernetes"
    yield Row(f"{what}, median", "ms", ours.median, "exec tail", bare.median)
    yield Row(f"{what}, p99", "ms", ours.p99, "exec tail", bare.p99, within(0.01, "ms"))
