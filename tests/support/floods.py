"""Large logs whose every byte is known."""

import hashlib

from websockets.exceptions import ConnectionClosed

START, DONE, ERROR = b"111Start111\n", b"111Done111\n", b"111Err111\n"
FIRST = 2_000_000_000  # so that every number has ten digits


def flood_command(lines, width, first=1):
    """Numbered lines of `width` bytes each."""
    return f"seq {FIRST + first} {FIRST + first + lines - 1} | sed 's/$/ {'x' * (width - 12)}/'"


def flood_digests(lines, width):
    """The SHA-256 of that output, and of the whole log around it."""
    output, log, padding = hashlib.sha256(), hashlib.sha256(START), b"x" * (width - 12)
    for first in range(1, lines + 1, 1000):
        block = b"".join(
            b"%d %s\n" % (FIRST + n, padding) for n in range(first, min(first + 1000, lines + 1))
        )
        output.update(block)
        log.update(block)
    log.update(DONE)
    return output.hexdigest(), log.hexdigest()


def file_digest(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Tally:
    """Hashes a run's lines without keeping them, across any number of sockets."""

    def __init__(self):
        self.digest, self.position = hashlib.sha256(), {"run": 1, "offset": 0}

    def read(self, console, up_to=None):
        """Returns the ending's code, or None at `up_to` bytes or when the socket closes."""
        while up_to is None or self.position["offset"] < up_to:
            try:
                frame = console.receive()
            except ConnectionClosed:
                return None
            if frame["type"] == 3:
                self.digest.update(frame["content"]["log"].encode())
                self.position["offset"] = frame["content"]["offset"]
            elif frame["type"] in (13, 14, -1):
                return frame["type"]
        return None
