"""What a flood costs, and how fast it flows."""

import statistics
import time
from collections.abc import Callable, Iterator

from benchmarks.compare.bench import Bench
from benchmarks.compare.jobs import Flood
from benchmarks.compare.processes import cpu_seconds
from benchmarks.compare.servers import hub, ray
from benchmarks.compare.servers.kubernetes import BareCluster
from benchmarks.compare.servers.raw import RawServer
from benchmarks.compare.table import Row, Target, fraction_of_ray
from benchmarks.compare.trials import Server, delivery_time, staged
from tests.support.cluster import Namespace

VIEWERS = 20


def _cost(bench: Bench, server: Server, flood: Flood, *groups: Callable[[], list[int]]) -> list[float]:
    """The flood's seconds, and then the CPU seconds of each group of processes."""
    with staged(server, bench.folder, flood, VIEWERS) as stage:
        counted = [group() for group in groups]
        before = [cpu_seconds(pids) for pids in counted]
        seconds = stage.run()
        return [seconds, *(cpu_seconds(pids) - used for pids, used in zip(counted, before, strict=True))]


def _ray_cost(bench: Bench, flood: Flood) -> list[float]:
    """Ray is not charged for what it burns anyway while it is idle."""
    with ray.serving() as head:
        time.sleep(2)
        daemons = head.pids()
        before = cpu_seconds(daemons)
        time.sleep(3)
        idle = (cpu_seconds(daemons) - before) / 3
        seconds, cpu = _cost(bench, head, flood, lambda: daemons)
        return [seconds, cpu - idle * seconds]


def fan_out(bench: Bench) -> Iterator[Row]:
    flood, copier, rounds = Flood(bench.folder, bench.sized(500_000)), RawServer(), []
    with hub.serving(bench.folder) as server, bench.profiled(server.pid):
        for _ in range(bench.repeats):
            ours = _cost(bench, server, flood, server.pids, server.rank_helpers)
            server.site.await_empty()
            rounds.append(ours + _cost(bench, copier, flood, copier.pids))
    millions = flood.lines * VIEWERS / 1e6
    seconds, cpu, helpers, raw_seconds, raw_cpu = (
        statistics.median(repeats) / millions for repeats in zip(*rounds, strict=True)
    )
    ray_seconds = ray_cpu = None
    if bench.with_ray:
        ray_seconds, ray_cpu = (figure / millions for figure in _ray_cost(bench, flood))
    what = f"CPU per million lines delivered, {VIEWERS} viewers"
    near_raw = Target("within 3.5 times", lambda ours, theirs: ours <= 3.5 * theirs)
    yield Row(what, "s", cpu, "Ray", ray_cpu, fraction_of_ray(25))
    yield Row(what, "s", cpu, "raw TCP", raw_cpu, near_raw)
    yield Row("The same with the rank's helper processes", "s", cpu + helpers, "raw TCP", raw_cpu)
    what = f"Lines delivered to {VIEWERS} viewers"
    yield Row(what, "M/s", 1 / seconds, "Ray", ray_seconds and 1 / ray_seconds)
    yield Row(what, "M/s", 1 / seconds, "raw TCP", 1 / raw_seconds)


def kubernetes(bench: Bench) -> Iterator[Row]:
    flood, ours, theirs = Flood(bench.folder, bench.sized(1_000_000)), [], []
    with hub.serving(bench.folder, kubernetes=True) as server, Namespace() as namespace:
        bare = BareCluster(namespace, bench.folder)
        for _ in range(bench.repeats):
            with staged(server, bench.folder, flood) as stage, bench.profiled(server.pid):
                ours.append(flood.size / stage.run())
            server.site.await_empty()  # its pod may still be copying the flood to `kubectl logs`
            theirs.append(flood.size / delivery_time(bare, bench.folder, flood))
            namespace.kubectl("delete", "pods", "--all", "--grace-period=1")
    target = Target("at least 80 %", lambda ours, theirs: ours >= 0.8 * theirs)
    rates = statistics.median(ours), statistics.median(theirs)
    yield Row("One rank's log, Kubernetes", "MB/s", rates[0], "exec tail", rates[1], target)
