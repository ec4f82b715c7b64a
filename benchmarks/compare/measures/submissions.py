"""Durable submissions to a pool that is full."""

import os
import time
from collections.abc import Iterator

from benchmarks.compare.bench import Bench
from benchmarks.compare.crowds import CLIENTS, Submitters, expect_runs, pool_of, start_runs
from benchmarks.compare.servers import hub
from benchmarks.compare.table import Row, at_least


def queueing(bench: Bench, count: int) -> tuple[float, int]:
    """The seconds that a new hub takes to accept that many runs, and its peak memory."""
    with hub.serving(bench.folder, pool=pool_of(1)) as server:
        start_runs(server, 1, gpus=1)
        submitters = Submitters(server)
        with bench.profiled(server.pid):
            seconds = submitters.submit(count)
        expect_runs(server, queued=count)
        return seconds, server.hub.peak_memory()


def rate(bench: Bench) -> Iterator[Row]:
    def straight_to_disk() -> float:
        with (bench.folder / "appends").open("wb", buffering=0) as file:
            began = time.perf_counter()
            for _ in range(300):
                file.write(bytes(1024))
                os.fsync(file.fileno())
            return 300 / (time.perf_counter() - began)

    count = bench.sized(3000)
    ours, disk = bench.repeat(lambda: count / queueing(bench, count)[0]), bench.repeat(straight_to_disk)
    what, unit = f"Submissions over REST, fsynced, {CLIENTS} clients", "a second"
    yield Row(what, unit, ours, "append and fsync", disk, at_least(1000, unit))
