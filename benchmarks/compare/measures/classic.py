"""The classic socket, which sends a frame for each line."""

import time
from collections.abc import Iterator

from benchmarks.compare.bench import Bench
from benchmarks.compare.checks import BadLog
from benchmarks.compare.console import ClassicViewer, recording
from benchmarks.compare.jobs import Flood, Job
from benchmarks.compare.servers import hub
from benchmarks.compare.table import Row
from benchmarks.compare.trials import delays, delivery_time


class _ThroughClassic:
    def __init__(self, server: hub.HubServer) -> None:
        self._server = server

    def submit(self, command: str, viewers: int = 1) -> list[ClassicViewer]:
        task = self._server.start(command)
        return [ClassicViewer(self._server, task) for _ in range(viewers)]


def own_speed(bench: Bench) -> Iterator[Row]:
    flood, lines = Flood(bench.folder, bench.sized(200_000)), bench.sized(600)

    def line_rate() -> float:
        job, check = Job(bench.folder, flood.command), flood.check()
        with recording(ClassicViewer(server, server.start(job.command)), check) as record:
            began = time.perf_counter()
            job.go.open()
            record.await_last_line()
            seconds = time.perf_counter() - began
        job.leave.open()
        if not check.done:
            raise BadLog("the classic socket's log is incomplete")
        return flood.lines / seconds

    with hub.serving(bench.folder) as server:
        with bench.profiled(server.pid):
            rate = bench.repeat(line_rate)
        stream_rate = bench.repeat(lambda: flood.lines / delivery_time(server, bench.folder, flood))
        classic, stream = (delays(each, bench.folder, lines) for each in (_ThroughClassic(server), server))
    yield Row("Lines to one classic viewer", "a second", rate, "the stream", stream_rate)
    yield Row("Print to classic viewer, p99", "ms", classic.p99, "the stream", stream.p99)
