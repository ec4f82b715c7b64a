"""Time and the hub's peak memory at ten times the size, each on a new hub."""

from collections.abc import Callable, Iterator

from benchmarks.compare.bench import Bench
from benchmarks.compare.jobs import Flood
from benchmarks.compare.measures.submissions import queueing
from benchmarks.compare.servers import hub
from benchmarks.compare.table import Row
from benchmarks.compare.trials import staged

Cost = tuple[float, int]


def _tenfold(what: str, size: int, cost: Callable[[int], Cost]) -> Iterator[Row]:
    small, large = cost(size), cost(10 * size)
    what = what.format(f"{10 * size:,}")
    yield Row(f"{what}: time", "s", large[0], "a tenth", small[0])
    yield Row(f"{what}: peak memory", "MiB", large[1], "a tenth", small[1])


def _flood(bench: Bench, lines: int, viewers: int, kubernetes: bool = False) -> Cost:
    flood = Flood(bench.folder, lines)
    with (
        hub.serving(bench.folder, kubernetes=kubernetes) as server,
        staged(server, bench.folder, flood, viewers) as stage,
        bench.profiled(server.pid),
    ):
        return stage.run(), server.hub.peak_memory()


def log(bench: Bench) -> Iterator[Row]:
    what = "A log of {} lines to one viewer"
    return _tenfold(what, bench.sized(1_000_000), lambda lines: _flood(bench, lines, 1))


def log_on_kubernetes(bench: Bench) -> Iterator[Row]:
    what = "A log of {} lines on Kubernetes"
    return _tenfold(what, bench.sized(200_000), lambda lines: _flood(bench, lines, 1, kubernetes=True))


def viewers(bench: Bench) -> Iterator[Row]:
    lines = bench.sized(200_000)
    return _tenfold(f"{lines:,} lines to {{}} viewers", 20, lambda count: _flood(bench, lines, count))


def queue(bench: Bench) -> Iterator[Row]:
    return _tenfold("Queueing {} runs", bench.sized(1000), lambda count: queueing(bench, count))
