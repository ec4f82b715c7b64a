"""Runs one measure, inside the namespaces that were made for it, and prints its rows."""

import json
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.compare.bench import Bench
from benchmarks.compare.catalog import MEASURES
from benchmarks.compare.isolation import bring_up_loopback


def main(name: str, options: str) -> None:
    if MEASURES[name].loopback_only:
        bring_up_loopback()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for row in MEASURES[name].rows(Bench(name, Path(tempfile.gettempdir()), **json.loads(options))):
        print(row, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
