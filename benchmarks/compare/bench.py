"""What a measure is given."""

import itertools
import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Bench:
    name: str
    folder: Path  # for jobs' files; pods see it too
    scale: float = 1
    repeats: int = 3
    with_ray: bool = False
    profiler: str | None = None
    _profiles: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def sized(self, full: int, least: int = 2) -> int:
        return max(least, round(full * self.scale))

    def repeat(self, trial: Callable[[], float]) -> float:
        return statistics.median(trial() for _ in range(self.repeats))

    @contextmanager
    def profiled(self, pid: int, time_to_attach: float = 0.5) -> Iterator[None]:
        """Runs the user's profiler over only the measured part, so that set-up does not blur the profile."""
        if not self.profiler:
            yield
            return
        name = f"{self.name}-{next(self._profiles)}"
        command = shlex.split(self.profiler.replace("{pid}", str(pid)).replace("{name}", name))
        with subprocess.Popen(command, stdout=2) as profiler:  # stdout is the table's
            time.sleep(time_to_attach)
            try:
                yield
            finally:
                profiler.send_signal(signal.SIGINT)
