import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path
from select import select

import pyte

from tests.support.hub import clean_environment
from tests.support.waiting import PATIENCE, until

TRAINHUB = Path(sys.executable).with_name("trainhub")


class CommandLine:
    """`trainhub`, as a user in that folder would run it."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {**clean_environment(), "XDG_CONFIG_HOME": str(folder / "config"), "TERM": "xterm"}

    def __call__(self, *arguments, stdin="", code=0):
        options = {"cwd": self.folder, "env": self.variables, "timeout": PATIENCE}
        done = subprocess.run([TRAINHUB, *arguments], input=stdin, capture_output=True, text=True, **options)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stdout + done.stderr
        return done


class Terminal:
    """The command on a real pseudo-terminal, and what an 80 x 24 screen would show of it."""

    def __init__(self, command_line, *arguments):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self._screen = pyte.Screen(80, 24)
        self._feed = pyte.ByteStream(self._screen).feed
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], slave)
        # Tests that a shell has started in the background inherit an ignored SIGINT.
        command = ["env", "--default-signal=INT", "setsid", "--ctty", TRAINHUB, *arguments]
        self.process = subprocess.Popen(
            command, cwd=command_line.folder, env=command_line.variables, **streams
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def lines(self):
        with suppress(OSError):
            while select([self._master], [], [], 0)[0]:
                self._feed(os.read(self._master, 2**16))
        return [line.rstrip() for line in self._screen.display if line.strip()]

    def until(self, text):
        try:
            until(lambda: any(text in line for line in self.lines), text)
        except AssertionError as error:
            raise AssertionError("\n".join([str(error), *self.lines])) from None

    def type(self, keys):
        os.write(self._master, keys.encode())

    def wait(self):
        until(lambda: self.lines is None or self.process.poll() is not None, "the command to end")
        return self.process.returncode
