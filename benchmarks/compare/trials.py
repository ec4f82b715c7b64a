"""One job through one server, timed. The hub and its peers all go through these same steps."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, Protocol

from benchmarks.compare.checks import READY, Check, ClockCheck
from benchmarks.compare.jobs import Clock, Job, Work
from benchmarks.compare.viewers import Audience, Viewer


class Server(Protocol):
    def submit(self, command: str, viewers: int = 1) -> Sequence[Viewer]:
        """Starts the command, and then connects that many viewers to its log."""


@dataclass(frozen=True)
class Staged:
    job: Job
    audience: Audience

    def run(self) -> float:
        """Seconds until every viewer has every line."""
        began = time.perf_counter()
        self.job.go.open()
        self.audience.await_done()
        return time.perf_counter() - began


@contextmanager
def staged(server: Server, folder: Path, work: Work, viewers: int = 1) -> Iterator[Staged]:
    """A job that is up and about to work, with its viewers connected."""
    job = Job(folder, work.command)
    with closing(Audience(server.submit(job.command, viewers), work.check)) as audience:
        audience.await_ready()
        yield Staged(job, audience)
    job.leave.open()


def delivery_time(server: Server, folder: Path, work: Work, viewers: int = 1) -> float:
    with staged(server, folder, work, viewers) as stage:
        return stage.run()


def first_line_time(server: Server, then: str = "true") -> float:
    began = time.perf_counter()
    viewers = server.submit(f"echo {READY.decode().strip()}; {then}")
    with closing(Audience(viewers, Check)) as audience:
        audience.await_ready()
        return time.perf_counter() - began


class Delays(NamedTuple):
    median: float
    p99: float
    longest: float

    @classmethod
    def of(cls, stage: Staged) -> "Delays":
        stage.run()
        (check,) = stage.audience.checks
        assert isinstance(check, ClockCheck)
        p99 = statistics.quantiles(check.delays, n=100, method="inclusive")[98]
        return cls(statistics.median(check.delays), p99, max(check.delays))

    @classmethod
    def typical(cls, repeats: Sequence["Delays"]) -> "Delays":
        return cls(*map(statistics.median, zip(*repeats, strict=True)))


def delays(server: Server, folder: Path, lines: int) -> Delays:
    with staged(server, folder, Clock(lines)) as stage:
        return Delays.of(stage)


def delays_beside(server: Server, folder: Path, lines: int, load: Callable[[int], object]) -> Delays:
    """The clock is read in a process of its own, so that the load's viewers do not hold up its viewer.

    `load` gets a descriptor that turns readable when the clock has finished.
    """

    def read_clock(results: Connection) -> None:
        results.send(Delays.of(stage))

    with staged(server, folder, Clock(lines)) as stage:
        ours, its = multiprocessing.Pipe(duplex=False)
        reader = multiprocessing.get_context("fork").Process(target=read_clock, args=[its], daemon=True)
        reader.start()
        its.close()
        with ours:
            load(ours.fileno())
            result: Delays = ours.recv()
        reader.join()
        return result


def median_time(work: Callable[[], object], repeats: int = 21) -> float:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)
