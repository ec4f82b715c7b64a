"""What a container runtime is to a pod: starts one rank's runner, outlives the hub, and sweeps up after it.

    python -I -S shim.py FOLDER COMMAND...

It runs as a program of its own, once per rank, so it imports only a little of the standard library.
"""

import ctypes
import os
import signal
import sys

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36

prctl = ctypes.CDLL(None).prctl


def write(path: str, text: str) -> None:
    with open(f"{path}.new", "w") as file:
        file.write(text)
    os.rename(f"{path}.new", path)


def claim(folder: str) -> bool:
    """Make the rank's folder appear whole. Of two shims for one rank only the first succeeds."""
    draft = f"{folder}.{os.getpid()}"
    os.mkdir(draft)
    for pipe in ("alive", "events"):
        os.mkfifo(f"{draft}/{pipe}")
        os.open(f"{draft}/{pipe}", os.O_RDWR)  # held until this process ends
    write(f"{draft}/log", "")
    write(f"{draft}/pid", str(os.getpid()))
    try:
        os.rename(draft, folder)
    except OSError:
        return False
    return True


def start(command: list[str]) -> int:
    if pid := os.fork():
        return pid
    try:
        prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP):
            signal.signal(ignored, signal.SIG_DFL)
        os.execvp(command[0], command)
    finally:
        os._exit(127)


def children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                parent = int(stat.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        if parent == os.getpid():
            found.append(int(name))
    return found


def sweep() -> None:
    """Orphans are handed to this process, so even a daemon that left its group and session is found."""
    while pids := children():
        for pid in pids:
            try:
                os.kill(pid, signal.SIGKILL)
            except PermissionError:  # started through sudo
                return
        for pid in pids:
            os.waitpid(pid, 0)


def supervise(folder: str, command: list[str]) -> None:
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    runner = start(command)

    def on_terminate(*_: object) -> None:
        write(f"{folder}/terminated", "")
        os.kill(runner, signal.SIGTERM)

    signal.signal(signal.SIGTERM, on_terminate)
    signal.signal(signal.SIGUSR1, lambda *_: os.kill(runner, signal.SIGKILL))
    while (ended := os.wait())[0] != runner:
        pass
    for handled in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(handled, signal.SIG_IGN)
    sweep()
    code = os.waitstatus_to_exitcode(ended[1])
    write(f"{folder}/exit", str(code if code >= 0 else 128 - code))


def main(folder: str, *command: str) -> None:
    if os.fork() or not claim(folder):  # the fork leaves the hub no child to reap
        return
    # The hub reads this process's output to its end, and so learns that the folder is there.
    os.dup2(os.open(f"{folder}/runner.err", os.O_WRONLY | os.O_CREAT), 2)
    supervise(folder, list(command))


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
