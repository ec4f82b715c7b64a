"""What /proc says of processes. One that has ended counts as nothing."""

import os
from collections.abc import Iterable
from pathlib import Path


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _stat(pid: int) -> list[str]:
    return _read(pid, "stat").rpartition(")")[2].split()


def _kilobytes(pid: int, name: str, field: str) -> int:
    return int((_read(pid, name).partition(f"\n{field}:")[2] or "0").split()[0])


def _all() -> list[int]:
    return [int(folder.name) for folder in Path("/proc").glob("[0-9]*")]


def cpu_seconds(pids: Iterable[int]) -> float:
    """User and system time of all threads, without that of children."""
    return sum(int(ticks) for pid in pids for ticks in _stat(pid)[11:13]) / os.sysconf("SC_CLK_TCK")


def pss(pids: Iterable[int]) -> int:
    return sum(_kilobytes(pid, "smaps_rollup", "Pss") for pid in pids) * 1024


def descendants(root: int) -> list[int]:
    parents, found = {pid: int(stat[1]) for pid in _all() if (stat := _stat(pid))}, [root]
    for parent in found:
        found += [pid for pid in parents if parents[pid] == parent]
    return found[1:]


def with_argument(text: str) -> list[int]:
    return [pid for pid in _all() if text in _read(pid, "cmdline")]
