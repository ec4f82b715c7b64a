"""The start, done and error markers, and how they are found in a log that arrives in chunks."""

from dataclasses import dataclass

START = b"111Start111"
DONE = b"111Done111"
ERROR = b"111Err111"

LAST_WORDS = (DONE + b"\n", ERROR + b"\n")  # how the built-in runner ends a log
OVERLAP = max(len(START), len(DONE), len(ERROR)) - 1


@dataclass(frozen=True, slots=True)
class Marks:
    """The byte position of each marker's first appearance in the first `scanned` bytes of a log."""

    scanned: int = 0
    start: int | None = None
    done: int | None = None
    error: int | None = None

    @property
    def found(self) -> tuple[int | None, int | None, int | None]:
        return self.start, self.done, self.error

    @property
    def finished(self) -> bool:
        return self.done is not None or self.error is not None


def scan(marks: Marks, data: bytes, position: int) -> Marks:
    """Add the markers in `data`, which lies at `position`.

    To find a marker that is split across chunks, begin `data` OVERLAP bytes before `marks.scanned`.
    Scanning the same bytes twice changes nothing. Done and error count only after the start marker.
    """

    def first(known: int | None, marker: bytes, after: int) -> int | None:
        if known is not None:
            return known
        index = data.find(marker, max(0, after - position))
        return None if index < 0 else position + index

    scanned = max(marks.scanned, position + len(data))
    start = first(marks.start, START, 0)
    if start is None:
        return Marks(scanned)
    after = start + len(START)
    return Marks(scanned, start, first(marks.done, DONE, after), first(marks.error, ERROR, after))
