"""Measures the log path from a real job to a real classic socket, each figure beside its baseline.

    .venv/bin/python -m benchmarks.log_path [--kubernetes]

It needs vsftpd, and with --kubernetes the test cluster.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.backend import Backend
from tests.support.cluster import Namespace, prepare_cluster
from tests.support.floods import DONE, START, Tally, file_digest, flood_command, flood_digests
from tests.support.ftp import Vsftpd
from tests.support.site import KubernetesSite, LocalSite, Site

CLOCK = "python3 -uc 'import time\nfor _ in range(1000): time.sleep(0.01); print(time.time())'"


@contextmanager
def serving(kubernetes: bool) -> Iterator[tuple[Site, Vsftpd]]:
    with ExitStack() as stack:
        folder, backend = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(Backend()),
        )
        if kubernetes:
            prepare_cluster()
        ftp = stack.enter_context(Vsftpd(folder / "ftp"))
        site = (
            KubernetesSite(folder, backend, stack.enter_context(Namespace()))
            if kubernetes
            else LocalSite(folder, backend)
        )
        stack.enter_context(site).serve(ftp={"url": ftp.url})
        yield site, ftp


def spread(seconds: list[float]) -> str:
    median, p99 = statistics.median(seconds), statistics.quantiles(seconds, n=100)[98]
    return f"median {median * 1000:.2f} ms, p99 {p99 * 1000:.2f} ms"


def print_to_viewer(site: Site) -> None:
    with subprocess.Popen(CLOCK, shell=True, stdout=subprocess.PIPE) as job:
        piped = [time.time() - float(line) for line in job.stdout]
    console = site.hub.join(1).start(f"sleep 1; {CLOCK}")
    delays = [-float(console.until(3)["log"]) + time.time() for _ in piped]
    ratio = statistics.median(delays) / statistics.median(piped)
    print(f"print to viewer: {spread(delays)}; a bare pipe: {spread(piped)}; {ratio:.1f} times")


def start_to_first_line(site: Site) -> None:
    console, waits = site.hub.join(2), []
    for _ in range(10):
        site.await_empty()
        began = time.monotonic()
        console.start("echo hello").until(3)
        waits.append(time.monotonic() - began)
        console.until(13)
    print(f"START to first line: median {statistics.median(waits) * 1000:.0f} ms")


def archive_lag(site: Site, ftp: Vsftpd) -> None:
    site.hub.join(3).start(CLOCK).until(3)
    file, lags = ftp.await_size(100, tid=3), []
    while not (log := file.read_bytes()).endswith(DONE):
        lags.append(time.time() - float(log.split(b"\n")[-2]))
        time.sleep(0.01)
    print(f"the archive is behind by at most {max(lags):.2f} s")


def flood(kubernetes: bool, megabytes: int) -> int:
    with serving(kubernetes) as (site, ftp):
        lines, tally, idle = megabytes * 10_000, Tally(), site.hub.peak_memory()
        console = site.hub.join().start(flood_command(lines, 100))
        console.until(12)
        began = time.monotonic()
        tally.read(console)
        rate = lines / (time.monotonic() - began)
        archived = file_digest(ftp.await_size(len(START + DONE) + lines * 100))
        if (tally.digest.hexdigest(), archived) != flood_digests(lines, 100):
            raise SystemExit("the log did not arrive whole")
        peak = site.hub.peak_memory()
    print(
        f"{megabytes} MB: {rate:,.0f} lines/s to the viewer;"
        f" memory {idle / 2**20:.0f} MiB idle, {peak / 2**20:.0f} MiB at peak"
    )
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the log path.")
    parser.add_argument("--kubernetes", action="store_true", help="use the test cluster, not the local pool")
    kubernetes = parser.parse_args().kubernetes
    with serving(kubernetes) as (site, ftp):
        print_to_viewer(site)
        start_to_first_line(site)
        archive_lag(site, ftp)
    usual, tenfold = flood(kubernetes, 100), flood(kubernetes, 1000)
    print(f"ten times the log takes {tenfold / usual:.2f} times the memory")


if __name__ == "__main__":
    main()
