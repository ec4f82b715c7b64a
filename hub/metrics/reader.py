"""A log's bytes in, series and progress out."""

from hub.metrics.clock import Clock, Counter
from hub.metrics.parsing import Statement, parse
from hub.metrics.pieces import Cutter, Piece
from hub.metrics.series import Track
from hub.metrics.shelf import Shelf


class Reader:
    """Its memory is bounded, its time is linear, and how the bytes are split makes no difference."""

    def __init__(self) -> None:
        self._cutter, self._clock, self._shelf = Cutter(), Clock(), Shelf()
        self._wiped = False
        self._written: list[Track] = []

    @property
    def position(self) -> int:
        return self._cutter.position

    def feed(self, data: bytes) -> None:
        self._read(self._cutter.feed(data))

    def finish(self) -> None:
        """Reads a last line that has no end."""
        self._read(self._cutter.flush())

    def tracks(self) -> list[Track]:
        """Those worth a chart, losses first."""
        return self._shelf.shown()

    def progress(self) -> Counter | None:
        return self._clock.progress()

    def _read(self, pieces: list[Piece]) -> None:
        for offset, text in pieces:
            if text.isspace():
                self._wiped = True
            elif text:
                if said := parse(text):
                    self._note(said, offset)
                self._wiped = False

    def _note(self, said: Statement, offset: int) -> None:
        clock = self._clock
        own = clock.note(said, offset)
        # tqdm.write() wipes a bar that may be some steps behind, and then draws it up to date.
        if own and own is clock.training and said.bar:
            for written in self._written:
                written.correct_step(own.overall)
        self._written = []
        step = own.overall if own and said.step else clock.step
        drawn_at = None
        if said.bar:
            drawn_at = own.overall if own else (step or 0) + (clock.epoch or 0)
        for name, value in said.values.items():
            if track := self._shelf.find(name):
                track.add(value, step, clock.epoch, drawn_at, clock.rollbacks)
                self._shelf.review(track)
                if self._wiped and not (said.bar or said.step):
                    self._written.append(track)
