"""Checking that every line of a job arrives, in order and once."""

import mmap
import time

READY, FINISHED = b"ready\n", b"finished\n"
WIDTH = 100


class BadLog(Exception):
    """A line was lost, doubled, reordered or changed."""


class Check:
    """Takes a log in any pieces. What a server prints before the job's READY is skipped."""

    def __init__(self) -> None:
        self.ready = self.done = False
        self._preamble = b"\n"

    def feed(self, data: bytes) -> None:
        if not self.ready:
            self._preamble += data
            _, found, data = self._preamble.partition(b"\n" + READY)
            self.ready = bool(found)
        if data:
            self._take(data)

    def _take(self, data: bytes) -> None:
        """What follows READY. It does not matter to a check that only waits for that."""


class ExactCheck(Check):
    """Compares with the bytes that the job prints, which is fast enough to do for every viewer."""

    def __init__(self, expected: bytes | mmap.mmap) -> None:
        super().__init__()
        self._expected, self.offset = expected, 0

    def _take(self, data: bytes) -> None:
        wanted = self._expected[self.offset : self.offset + len(data)]
        if data != wanted:
            at = next(n for n in range(len(data)) if data[n : n + 1] != wanted[n : n + 1])
            near = slice(max(0, at - 12), at + 12)
            raise BadLog(f"line {(self.offset + at) // WIDTH}: wanted {wanted[near]!r}, got {data[near]!r}")
        self.offset += len(data)
        self.done = self.offset == len(self._expected)


class ClockCheck(Check):
    """For lines that hold their number and the time of their printing. It keeps each one's delay."""

    def __init__(self, lines: int) -> None:
        super().__init__()
        self._lines, self._rest = lines, b""
        self.delays: list[float] = []

    def _take(self, data: bytes) -> None:
        now = time.time()
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            number = len(self.delays)
            if number == self._lines and line + b"\n" == FINISHED:
                self.done = True
            elif number < self._lines and line.startswith(b"%d " % number):
                self.delays.append(now - float(line.split()[1]))
            else:
                raise BadLog(f"line {number}: got {line[:30]!r}")
