"""A hub that is killed while it is busy."""

import shlex
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

from benchmarks.compare.bench import Bench
from benchmarks.compare.crowds import Submitters, expect_runs, pool_of, start_runs
from benchmarks.compare.jobs import Flood, Job
from benchmarks.compare.servers import hub
from benchmarks.compare.table import Row, at_most
from benchmarks.compare.viewers import Audience
from benchmarks.compare.wire import PATIENCE
from tests.support.waiting import until


def after_a_kill(bench: Bench) -> Iterator[Row]:
    running, queued, flood = bench.sized(200), bench.sized(10_000), Flood(bench.folder, 1000)
    tally = bench.folder / "printed"  # a byte from each run that has printed
    jobs = [
        Job(bench.folder, f"{flood.command}; echo >>{shlex.quote(str(tally))}") for _ in range(bench.repeats)
    ]
    with hub.serving(bench.folder, pool=pool_of(running)) as server:
        command = "; ".join([*(job.command for job in jobs), "exec sleep 3600"])
        offsets, rounds = dict.fromkeys(start_runs(server, running, command, gpus=1), 0), []
        Submitters(server).submit(queued)
        for job in jobs:
            server.hub.kill()
            tally.write_bytes(b"")
            job.go.open()
            until(lambda: tally.stat().st_size == running, "the runs to print")
            rounds.append(_come_back(bench, server, flood, offsets))
            expect_runs(server, running=running, queued=queued)
            job.leave.open()
    serving, caught_up = map(statistics.median, zip(*rounds, strict=True))
    what = f"Restart with {running} running and {queued:,} queued: serving again"
    yield Row(what, "s", serving, target=at_most(3, "s"))
    yield Row(f"Until viewers have the {flood.lines:,} lines that each run printed meanwhile", "s", caught_up)


def _come_back(bench: Bench, server: hub.HubServer, flood: Flood, offsets: dict[int, int]) -> Sequence[float]:
    """Each run's viewer resumes at its offset, which is then moved on."""
    began = time.perf_counter()
    server.hub.process = server.hub.spawn()
    with bench.profiled(server.pid, time_to_attach=0):
        while not _answers(server):
            if server.hub.process.poll() is not None or time.perf_counter() > began + PATIENCE:
                raise RuntimeError(f"the hub did not come back: {server.hub.output[-2000:]}")
            time.sleep(0.01)
        serving = time.perf_counter() - began
        viewers = {task: server.view(task, offset) for task, offset in offsets.items()}
        with closing(Audience([*viewers.values()], flood.check)) as audience:
            audience.await_done()
            caught_up = time.perf_counter() - began
    offsets.update({task: viewer.offset for task, viewer in viewers.items()})
    return serving, caught_up


def _answers(server: hub.HubServer) -> bool:
    """A real route, since a port that is open or a probe that passes might serve no one yet."""
    try:
        return bool(server.api.call("GET", f"/sessions/{hub.USER}/{server.task}").status == 200)
    except ConnectionError:
        return False
