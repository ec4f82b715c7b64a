"""The measures, in the table's order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.compare.bench import Bench
from benchmarks.compare.measures import (
    archive,
    classic,
    commands,
    growth,
    idle,
    latency,
    neighbours,
    restart,
    starts,
    submissions,
    throughput,
)
from benchmarks.compare.table import Row


@dataclass(frozen=True)
class Measure:
    rows: Callable[[Bench], Iterator[Row]]
    uses_ray: bool = False
    needs: str | None = None  # a key of NEEDS in tests/support/needs.py

    @property
    def loopback_only(self) -> bool:
        return self.needs != "kubernetes"


MEASURES = {
    "latency": Measure(latency.local, uses_ray=True),
    "k8s-latency": Measure(latency.kubernetes, needs="kubernetes"),
    "fan-out": Measure(throughput.fan_out, uses_ray=True),
    "k8s-rate": Measure(throughput.kubernetes, needs="kubernetes"),
    "start": Measure(starts.local, uses_ray=True),
    "k8s-start": Measure(starts.kubernetes, needs="kubernetes"),
    "idle": Measure(idle.footprint, uses_ray=True),
    "viewers": Measure(idle.quiet_viewers),
    "submit": Measure(submissions.rate),
    "restart": Measure(restart.after_a_kill),
    "grow-log": Measure(growth.log),
    "k8s-grow-log": Measure(growth.log_on_kubernetes, needs="kubernetes"),
    "grow-viewers": Measure(growth.viewers),
    "grow-queue": Measure(growth.queue),
    "classic": Measure(classic.own_speed),
    "beside-classic": Measure(neighbours.classic_viewer),
    "beside-stalled": Measure(neighbours.stalled_viewer),
    "archive": Measure(archive.lag_and_rate, needs="vsftpd"),
    "listing": Measure(commands.listing),
    "help": Measure(commands.help_time),
}
