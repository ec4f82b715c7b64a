"""Measures the hub beside its peers, and prints a Markdown table. docs/performance.md has the method.

It fails if a line is lost or a measure cannot run. A missed target shows only in the table.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time

from benchmarks.compare import table
from benchmarks.compare.catalog import MEASURES
from benchmarks.compare.isolation import isolated
from benchmarks.compare.servers import ray
from tests.support.hub import ROOT, clean_environment
from tests.support.needs import NEEDS, is_met


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.compare", description=__doc__)
    parser.add_argument(
        "measures", nargs="*", metavar="MEASURE", help=f"by default all: {' '.join(MEASURES)}"
    )
    parser.add_argument("--without-ray", action="store_true", help="neither install nor run Ray")
    parser.add_argument("--without-kubernetes", action="store_true", help="leave out the k8s- measures")
    parser.add_argument("--scale", type=float, default=1, help="multiplies lines, runs and viewers")
    parser.add_argument("--repeats", type=int, default=3, help="trials of which the median is taken")
    parser.add_argument(
        "--profile",
        metavar="COMMAND",
        help="runs during each measured part and then gets SIGINT; {pid} is the hub's, {name} the part's",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.measures if name not in MEASURES]:
        parser.error(f"{unknown[0]} is none of {', '.join(MEASURES)}")
    if options.scale <= 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be positive")
    return options


def run(name: str, options: argparse.Namespace) -> bool:
    measure, began = MEASURES[name], time.monotonic()
    if measure.needs and not is_met(measure.needs):
        print(f"{name}: not run; {NEEDS[measure.needs][1]}", file=sys.stderr)
        return False
    bench = {
        "scale": options.scale,
        "repeats": options.repeats,
        "with_ray": not options.without_ray,
        "profiler": options.profile,
    }
    command = [sys.executable, "-m", "benchmarks.compare.worker", name, json.dumps(bench)]
    with tempfile.TemporaryDirectory(prefix="") as folder:
        worker = subprocess.Popen(
            isolated(command, loopback_only=measure.loopback_only),
            cwd=ROOT,
            env={**clean_environment(), "TMPDIR": folder},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            worker.wait()
        except KeyboardInterrupt:
            os.killpg(worker.pid, signal.SIGINT)  # it has namespaces to remove from the cluster
            worker.wait()
            raise
    if worker.returncode:
        print(f"{name}: failed", file=sys.stderr)
    elif not sys.stdout.isatty():  # on a terminal this would break up the table
        print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    return not worker.returncode


def main() -> int:
    options = parse_arguments()
    names = [
        name
        for name in options.measures or MEASURES
        if not (options.without_kubernetes and MEASURES[name].needs == "kubernetes")
    ]
    if not options.without_ray and any(MEASURES[name].uses_ray for name in names):
        ray.install()
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signum, signal.default_int_handler)
    print(table.HEAD, flush=True)
    try:
        failed = [name for name in names if not run(name, options)]
    except KeyboardInterrupt:
        return 130
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
