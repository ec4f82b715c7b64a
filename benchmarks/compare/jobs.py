"""The work: shell commands that every server runs unchanged."""

import fcntl
import mmap
import os
import shlex
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path

from benchmarks.compare.checks import FINISHED, READY, WIDTH, Check, ClockCheck, ExactCheck

TICK = 0.005

_CLOCK = f"""
import sys, time
for n in range(int(sys.argv[1])):
    time.sleep({TICK})
    print(f"{{n}} {{time.time():.6f}} ".ljust({WIDTH - 1}, "x"), flush=True)
print("{FINISHED.decode().strip()}")
"""

_PACED = """
import sys, time
due = time.monotonic()
while data := sys.stdin.buffer.read(2**16):
    sys.stdout.buffer.write(data)
    due += len(data) / float(sys.argv[1])
    time.sleep(max(0, due - time.monotonic()))
"""


class Gate:
    """Holds any number of jobs, in pods too. It is a file lock, since polling would cost CPU and time."""

    def __init__(self, folder: Path) -> None:
        self._lock, path = tempfile.mkstemp(dir=folder)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.wait = f"flock -s {shlex.quote(path)} true"

    def open(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        os.close(self._lock)


class Work(ABC):
    command: str

    @abstractmethod
    def check(self) -> Check: ...


class Clock(Work):
    """A timestamp every TICK."""

    def __init__(self, lines: int) -> None:
        self.lines, self.command = lines, f"python3 -c {shlex.quote(_CLOCK)} {lines}"

    def check(self) -> ClockCheck:
        return ClockCheck(self.lines)


class Flood(Work):
    """Numbered lines. They are made beforehand, so that the job is never what limits the rate."""

    def __init__(self, folder: Path, lines: int, per_second: int | None = None) -> None:
        self.lines, self.size, path = lines, lines * WIDTH, folder / f"flood{lines}"
        if not path.exists():
            _write_flood(path, lines)
        with path.open("rb") as file:
            self._expected = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        printer = f"python3 -c {shlex.quote(_PACED)} {per_second * WIDTH}" if per_second else "cat"
        self.command = f"{printer} <{shlex.quote(str(path))}"

    def check(self) -> ExactCheck:
        return ExactCheck(self._expected)


def _write_flood(path: Path, lines: int) -> None:
    first, padding = 10**9, " ".ljust(WIDTH - 11, "x") + "\n"
    with path.open("wb") as file:
        for start in range(first, first + lines, 10_000):
            numbers = range(start, min(start + 10_000, first + lines))
            file.write((padding.join(map(str, numbers)) + padding).encode())
        file.write(FINISHED)
        os.fsync(file.fileno())  # or it would be written out in the middle of a measure


class Job:
    """Starts its work at `go` and ends at `leave`, so that neither its start nor its end is measured."""

    def __init__(self, folder: Path, work: str) -> None:
        self.go, self.leave = Gate(folder), Gate(folder)
        # Ray adds a line of its own to the log just after the job starts. The pause puts it before READY.
        self.command = f"sleep 0.2; echo {READY.decode().strip()}; {self.go.wait}; {work}; {self.leave.wait}"
