"""Starts the command in a fork of a process that has already imported it, which spares each hub a second."""

import multiprocessing
import os
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


def _run(arguments, variables, folder, output):
    from hub.cli.main import main

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    with output.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    main(arguments, "trainhub")


class Forked:
    """As much of Popen as the tests use."""

    def __init__(self, arguments, variables, folder, output):
        self._process = _CONTEXT.Process(
            target=_run, args=([*map(str, arguments)], variables, folder, output)
        )
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("trainhub", timeout)
        return self.poll()
