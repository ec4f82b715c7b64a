"""What a costly viewer of a flooding run does to everyone else."""

import statistics
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from benchmarks.compare.bench import Bench
from benchmarks.compare.console import ClassicViewer, recording
from benchmarks.compare.jobs import TICK, Flood
from benchmarks.compare.servers import hub
from benchmarks.compare.table import Row, Target, within
from benchmarks.compare.trials import delays, delays_beside, staged

VIEWERS = 5
PACE = 200_000  # lines a second: a flood that lasts as long as the clock does


def classic_viewer(bench: Bench) -> Iterator[Row]:
    flat_out, lines = Flood(bench.folder, bench.sized(1_000_000)), bench.sized(500)
    paced = Flood(bench.folder, round(lines * TICK * PACE), per_second=PACE)

    def console(flood: Flood, present: bool) -> AbstractContextManager[object]:
        """It leaves when the others are done, and is checked as far as it got."""
        return recording(ClassicViewer(server, server.task), flood.check()) if present else nullcontext()

    def rate(present: bool) -> float:
        with staged(server, bench.folder, flat_out, VIEWERS) as stage, console(flat_out, present):
            figure = flat_out.lines / stage.run() / 1e6
        server.site.await_empty()
        return figure

    def p99(present: bool) -> float:
        with staged(server, bench.folder, paced) as stage, console(paced, present):
            figure = delays_beside(server, bench.folder, lines, lambda _: stage.run()).p99
        server.site.await_empty()
        return figure

    with hub.serving(bench.folder) as server, bench.profiled(server.pid):
        rounds = [(rate(True), rate(False), p99(True), p99(False)) for _ in range(bench.repeats)]
    rate_with, rate_without, p99_with, p99_without = map(statistics.median, zip(*rounds, strict=True))
    as_fast = Target("at least 90 %", lambda ours, theirs: ours >= 0.9 * theirs)
    what = f"Lines to each of {VIEWERS} viewers of a flood, beside a classic viewer"
    yield Row(what, "M/s", rate_with, "without it", rate_without, as_fast)
    what = "Another run's p99, beside a classic viewer of a flood"
    yield Row(what, "ms", p99_with, "without it", p99_without, within(0.002, "ms"))


def stalled_viewer(bench: Bench) -> Iterator[Row]:
    flood, lines = Flood(bench.folder, bench.sized(2_000_000), per_second=2 * PACE), bench.sized(1000)
    with hub.serving(bench.folder) as server:
        alone, before = delays(server, bench.folder, lines), server.hub.peak_memory()
        with staged(server, bench.folder, flood) as stage, bench.profiled(server.pid):
            beside = delays_beside(server, bench.folder, lines, lambda _: stage.job.go.open())
            memory = server.hub.peak_memory()
            stage.audience.await_done()  # it reads at last, and must have missed nothing
    what = f"Another run's p99, while {flood.size / 1e6:.0f} MB pass a viewer that does not read"
    yield Row(what, "ms", beside.p99, "no flood", alone.p99)
    yield Row("Peak memory meanwhile", "MiB", memory, "no flood", before)
