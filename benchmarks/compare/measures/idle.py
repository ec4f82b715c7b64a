"""What it costs to have nothing happen."""

import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.compare.bench import Bench
from benchmarks.compare.checks import Check
from benchmarks.compare.crowds import start_runs
from benchmarks.compare.jobs import TICK
from benchmarks.compare.processes import cpu_seconds, pss
from benchmarks.compare.servers import hub, ray
from benchmarks.compare.table import Row, at_most, fraction_of_ray
from benchmarks.compare.trials import delays, delays_beside, first_line_time
from benchmarks.compare.viewers import Audience
from hub.settings.server import ServerSettings

RUNS = 100
_SETTLING = 3


def footprint(bench: Bench) -> Iterator[Row]:
    runs, seconds = bench.sized(RUNS), bench.sized(10)
    with hub.serving(bench.folder) as server:
        first_line_time(server)  # so that what is loaded on first use counts
        time.sleep(_SETTLING)
        memory = pss(server.pids())
        start_runs(server, runs)
        time.sleep(_SETTLING)
        everything = server.pids() + server.rank_helpers()
        with bench.profiled(server.pid):
            before = cpu_seconds(everything)
            time.sleep(seconds)
            cpu = (cpu_seconds(everything) - before) / seconds
        hub_per_run, helpers_per_run = (pss(server.pids()) - memory) / runs, pss(server.rank_helpers()) / runs
    theirs = None
    if bench.with_ray:
        with ray.serving() as head:
            time.sleep(_SETTLING)
            theirs = pss(head.pids())
    yield Row("Idle memory, local pool", "MiB", memory, "Ray", theirs, fraction_of_ray(8))
    yield Row(f"Idle CPU with {runs} quiet runs, helpers included", "%", cpu, target=at_most(0.01, "%"))
    yield Row("Memory per quiet run, in the hub", "KiB", hub_per_run)
    yield Row("Memory per quiet run, in its helper processes", "KiB", helpers_per_run)


def quiet_viewers(bench: Bench) -> Iterator[Row]:
    count = bench.sized(10_000)
    # For a whole interval, so that every viewer is pinged meanwhile.
    lines = bench.sized(round(ServerSettings().ping_interval / TICK))
    with hub.serving(bench.folder) as server:
        tasks = start_runs(server, bench.sized(RUNS))
        alone = delays(server, bench.folder, bench.sized(600))
        before = pss(server.pids())
        with closing(Audience([server.view(tasks[n % len(tasks)]) for n in range(count)], Check)) as audience:
            audience.await_ready()
            with bench.profiled(server.pid):
                beside = delays_beside(server, bench.folder, lines, audience.listen_until)
            each = (pss(server.pids()) - before) / count
    what = f"Memory per viewer, with {count:,} on {len(tasks)} quiet runs"
    yield Row(what, "KiB", each, target=at_most(40 * 1024, "KiB"))
    yield Row("Another run's p99 meanwhile", "ms", beside.p99, "no viewers", alone.p99, at_most(0.02, "ms"))
    yield Row("Its longest delay", "ms", beside.longest, "no viewers", alone.longest)
