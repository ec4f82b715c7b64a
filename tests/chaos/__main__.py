"""Many sessions start, stop and fail on the test cluster, while everything around them breaks."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.chaos.invariants import check
from tests.chaos.plan import draw
from tests.chaos.storm import Storm
from tests.support.backend import Backend
from tests.support.cluster import Namespace, prepare_cluster, turn_on_cluster
from tests.support.ftp import Vsftpd
from tests.support.needs import NEEDS, is_met
from tests.support.site import KubernetesSite


def in_words(counts):
    return ", ".join(f"{count} {what}" for what, count in Counter(counts).most_common())


def main():
    parser = argparse.ArgumentParser("scripts/chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a random one")
    parser.add_argument("--sessions", type=int, default=200, help="default: 200")
    parser.add_argument("--faults", type=int, default=50, help="default: 50")
    options = parser.parse_args()
    if options.sessions < 1 or options.faults < 0:
        parser.error("give at least one session, and no negative number of faults")
    for need in ("kubernetes", "vsftpd"):
        if not is_met(need):
            sys.exit(f"chaos needs {need}: {NEEDS[need][1]}")
    folder, began = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()

    def say(text):
        print(f"{time.monotonic() - began:5.0f} s  {text}", flush=True)

    say(f"seed {options.seed}; after a failure, the hub's log and state stay in {folder}")
    prepare_cluster()
    with ExitStack() as stack:
        stack.enter_context(turn_on_cluster(alone=True))
        backend, ftp, namespace = map(stack.enter_context, (Backend(), Vsftpd(folder / "ftp"), Namespace()))
        site = stack.enter_context(KubernetesSite(folder, backend, namespace))
        storm = Storm(site, ftp, *draw(options.seed, options.sessions, options.faults), say)
        storm.play()
        wrong = check(storm)
    runs = [run for seen in storm.seen.values() for run in seen.runs]
    logs = [log for seen in storm.seen.values() for log in seen.downloaded.values()]
    gaps = sum(len(seen.gaps) for seen in storm.seen.values())
    say(f"{len(runs)} runs: {in_words(run.reason or run.state for run in runs)}")
    say(f"{len(storm.faults)} faults: {in_words(fault.kind for fault in storm.faults)}")
    say(f"{len(logs)} logs of {sum(map(len, logs)) / 1e6:.0f} MB in all, {gaps} with a stated gap")
    if wrong:
        sys.exit("\n".join(wrong))
    shutil.rmtree(folder)
    say("every invariant holds")


main()
