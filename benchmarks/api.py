"""Measures the command line's start, listing, and a quiet stream beside a flood, each against a baseline.

.venv/bin/python -m benchmarks.api
"""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.log_path import CLOCK, spread
from hub.store.migrations import migrate
from tests.support.backend import Backend
from tests.support.floods import flood_command
from tests.support.hub import clean_environment
from tests.support.samples import fill_with_sessions
from tests.support.site import LocalSite
from tests.support.terminal import TRAINHUB


def median_ms(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(21):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds) * 1000


@contextmanager
def site_filled_by(fill: Callable[[sqlite3.Connection], None], **settings: Any) -> Iterator[LocalSite]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Backend() as backend,
        LocalSite(Path(folder), backend) as site,
    ):
        site.hub.state.mkdir()
        with closing(sqlite3.connect(site.hub.state / "hub.db")) as db, db:
            migrate(db)
            fill(db)
        site.serve(**settings)
        yield site


def site_with(sessions: int) -> AbstractContextManager[LocalSite]:
    return site_filled_by(lambda db: fill_with_sessions(db, sessions))


def help_time() -> None:
    def took(*command: object) -> float:
        return median_ms(
            lambda: subprocess.run(command, capture_output=True, check=True, env=clean_environment())
        )

    ours, bare = took(TRAINHUB, "--help"), took(sys.executable, "-c", "pass")
    print(f"--help: {ours:.0f} ms; a bare Python: {bare:.0f} ms; {ours / bare:.1f} times")


def listing() -> None:
    with site_with(10_000) as few, site_with(100_000) as many:
        for query in ("", "user=u7", "state=stopped", "label=sweep=s5", "label=lr&user=u7", "after=5000"):
            small, large = (
                median_ms(lambda api=site.hub.api, query=query: api.call("GET", f"/sessions?{query}"))
                for site in (few, many)
            )
            print(
                f"GET /sessions?{query}: {large:.1f} ms of 100,000;"
                f" {small:.1f} ms of 10,000; {large / small:.2f} times"
            )


def stream_delays(site: LocalSite, beside: str | None) -> list[float]:
    api, other = site.hub.api, "/sessions/7/other"
    api.submit(f"sleep 1; {CLOCK}")
    stream, delays = api.stream(), []
    if beside:
        api.stream(session=other)  # never read
        api.submit(beside, other)
    while (frame := stream.next())["type"] != "end":
        delays += [time.time() - float(word) for word in frame.get("text", "").split() if "." in word]
    return delays


def quiet_beside_a_flood() -> None:
    with site_with(0) as site:
        alone, before = stream_delays(site, None), site.hub.peak_memory()
        beside = stream_delays(site, f"sleep 1; {flood_command(2_000_000, 100)}")
        grown = (site.hub.peak_memory() - before) / 2**20
    print(f"print to stream, alone: {spread(alone)}, at most {max(alone) * 1000:.0f} ms")
    print(
        f"beside 200 MB past a stalled viewer: {spread(beside)}, at most {max(beside) * 1000:.0f} ms;"
        f" {grown:.0f} MiB more"
    )


if __name__ == "__main__":
    help_time()
    listing()
    quiet_beside_a_flood()
