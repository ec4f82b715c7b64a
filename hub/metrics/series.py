"""The readings of one name."""

import math
from dataclasses import dataclass
from typing import Literal

from hub.metrics.names import Kind, meaning
from hub.metrics.thinning import Buckets, Reading, thin

Axis = Literal["step", "epoch", "reading"]

BUCKETS = 1024
_AXES: tuple[Axis, ...] = ("reading", "step", "epoch")  # as the fields of Reading
_UNKNOWN = -1.0


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    x: Axis
    count: int
    last: float | None
    points: list[tuple[float, float]]


class Track:
    """Every reading has a step, an epoch and a number. Which of them makes an axis shows only later."""

    def __init__(self, name: str, spare: int = 0) -> None:
        self.name, self.meaning = name, meaning(name)
        self._buckets = Buckets(BUCKETS // 2 + spare)
        self._closed = self._open = Reading(0, _UNKNOWN, _UNKNOWN, math.nan)  # a redraw replaces the open one
        self._drawn_at: float | None = None
        self._new_steps = self._new_epochs = 0
        self._varies = False
        self._rollbacks = 0
        self._broke: Reading | None = None  # where the last stretch of NaN began
        self._recovered: Reading | None = None

    @property
    def is_plausible(self) -> bool:
        """A setting is printed once, or always the same."""
        count, kind = self._open.number, self.meaning.kind
        if kind is Kind.THE_LOSS or (self.meaning.is_loss and not math.isfinite(self._open.value)):
            return True
        if kind is Kind.OTHER:
            return count >= 3 and self._varies
        return count >= 2 or (self.meaning.is_evaluation and max(self._open.step, self._open.epoch) >= 0)

    def add(
        self, value: float, step: float | None, epoch: float | None, drawn_at: float | None, rollbacks: int
    ) -> None:
        """`drawn_at` tells one state of a bar from the next, and is None for a printed line."""
        last = self._open
        if drawn_at is not None and self.meaning.is_evaluation and self._repeats(value):
            return  # a bar shows the last evaluation throughout the next epoch
        self._varies |= last.number > 0 and not self._repeats(value)
        is_new = drawn_at is None or drawn_at != self._drawn_at
        if is_new and last.number:
            self._close()
        if rollbacks != self._rollbacks:  # only then may a curve double back
            self._rollbacks, last = rollbacks, last._replace(step=_UNKNOWN, epoch=_UNKNOWN)
        step, epoch = _not_before(last.step, step), _not_before(last.epoch, epoch)
        self._open, self._drawn_at = Reading(last.number + is_new, step, epoch, value), drawn_at

    def correct_step(self, step: float) -> None:
        self._open = self._open._replace(step=max(step, self._open.step))

    def series(self, most: int) -> Series:
        field, last = self._field(), self._open
        points, finite = self._buckets.points(field), math.isfinite(last.value)
        if finite:
            points.append((last[field], last.value))
        points = [point if point[0] >= 0 else (0.0, point[1]) for point in thin(points, most)]
        return Series(self.name, _AXES[field], int(last.number), last.value if finite else None, points)

    def warning(self) -> str | None:
        broke, recovered = self._health()
        if broke is None or not self.meaning.is_loss:
            return None
        text = (
            f"{self.name} turned {'NaN' if math.isnan(broke.value) else 'infinite'} at {self._place(broke)}"
        )
        return f"{text}, and recovered at {self._place(recovered)}" if recovered else text

    def _repeats(self, value: float) -> bool:
        last = self._open
        return last.number > 0 and (value == last.value or (math.isnan(value) and math.isnan(last.value)))

    def _close(self) -> None:
        reading = self._open
        self._new_steps += reading.step > self._closed.step
        self._new_epochs += reading.epoch > self._closed.epoch
        self._broke, self._recovered = self._health()
        self._closed = reading
        # A constant may wait for a chart for ever, and must not grow meanwhile.
        if math.isfinite(reading.value) and (self._varies or self.is_plausible or reading.number <= 2):
            self._buckets.add(reading)

    def _health(self) -> tuple[Reading | None, Reading | None]:
        if math.isfinite(self._open.value):
            return self._broke, self._broke and (self._recovered or self._open)
        return self._broke if self._broke and not self._recovered else self._open, None

    def _field(self) -> int:
        """An axis is usable if most readings have a place of their own on it."""
        for field, moves in ((1, self._new_steps), (2, self._new_epochs)):
            if 2 * (moves + (self._open[field] > self._closed[field])) > self._open.number:
                return field
        return 0

    def _place(self, reading: Reading) -> str:
        field = self._field()
        return f"{_AXES[field]} {max(0, reading[field]):.15g}"


def _not_before(last: float, now: float | None) -> float:
    return last if now is None or now < last else now
