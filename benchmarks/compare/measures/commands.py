"""What a person at the command line waits for."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.compare.bench import Bench
from benchmarks.compare.servers import hub
from benchmarks.compare.table import Row
from benchmarks.compare.trials import median_time
from tests.support.samples import fill_with_sessions
from tests.support.terminal import TRAINHUB

FILTERS = "", "user=u7", "state=stopped", "label=sweep=s5", "label=lr&user=u7", "after=5000"


def help_time(bench: Bench) -> Iterator[Row]:
    ours, bare = (
        median_time(partial(subprocess.run, command, capture_output=True, check=True))
        for command in ([TRAINHUB, "--help"], [sys.executable, "-c", "pass"])
    )
    yield Row("`trainhub --help`", "ms", ours, "a bare Python", bare)


def listing(bench: Bench) -> Iterator[Row]:
    def page_times(sessions: int) -> list[float]:
        fill = partial(fill_with_sessions, count=sessions)
        with hub.serving(bench.folder, fill=fill) as server, bench.profiled(server.pid):
            return [median_time(partial(server.api.ok, "GET", f"/sessions?{query}")) for query in FILTERS]

    few = bench.sized(10_000)
    large, small = max(zip(page_times(10 * few), page_times(few), strict=True))
    what = f"A page out of {10 * few:,} sessions, under the slowest of {len(FILTERS)} filters"
    yield Row(what, "ms", large, "a tenth", small)
