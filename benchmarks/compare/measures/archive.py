"""The FTP archive, on vsftpd."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.compare.bench import Bench
from benchmarks.compare.checks import Check
from benchmarks.compare.jobs import Clock, Flood, Work
from benchmarks.compare.servers import hub
from benchmarks.compare.table import Row
from benchmarks.compare.trials import staged
from benchmarks.compare.wire import PATIENCE
from tests.support.ftp import Vsftpd


def _follow(path: Path, check: Check) -> None:
    deadline = time.monotonic() + PATIENCE
    with path.open("rb") as file:
        while not check.done:
            if data := file.read(2**20):
                check.feed(data)
            elif time.monotonic() < deadline:
                time.sleep(0.005)
            else:
                raise TimeoutError("the archive never got the last line")


def lag_and_rate(bench: Bench) -> Iterator[Row]:
    def archived(work: Work, check: Check) -> float:
        with staged(server, bench.folder, work) as stage:
            path, began = ftp.await_size(1, tid=server.task), time.perf_counter()
            stage.job.go.open()
            _follow(path, check)
            return time.perf_counter() - began

    clock, flood = Clock(bench.sized(600)), Flood(bench.folder, bench.sized(1_000_000))
    with Vsftpd(bench.folder / "ftp") as ftp, hub.serving(bench.folder, ftp={"url": ftp.url}) as server:
        archived(clock, ticks := clock.check())
        before = server.hub.peak_memory()
        with bench.profiled(server.pid):
            rate = bench.repeat(lambda: flood.size / archived(flood, flood.check()))
        memory = server.hub.peak_memory()
    yield Row("Print to the FTP archive, longest", "s", max(ticks.delays))
    yield Row("A flood into the FTP archive", "MB/s", rate)
    yield Row("Peak memory meanwhile", "MiB", memory, "no flood", before)
