"""Figures, their targets, and the Markdown table."""

from collections.abc import Callable
from dataclasses import dataclass

_SCALES = {"ms": 1e3, "KiB": 2**-10, "MiB": 2**-20, "MB/s": 1e-6, "%": 100}

HEAD = "| Measure | Hub | Against | Ratio | Target | Result |\n|---|---|---|---|---|---|"


def show(value: float, unit: str) -> str:
    """The value is in seconds, bytes or a fraction."""
    value *= _SCALES.get(unit, 1)
    return f"{value:,.0f} {unit}" if abs(value) >= 99.95 else f"{round(value, 4):.3g} {unit}"


@dataclass(frozen=True)
class Target:
    text: str
    is_met: Callable[[float, float], bool]  # by the hub's figure and the peer's
    needs_peer: bool = True


def fraction_of_ray(parts: int) -> Target:
    return Target(f"1/{parts} of Ray's", lambda ours, theirs: ours * parts <= theirs)


def within(margin: float, unit: str) -> Target:
    return Target(f"within {show(margin, unit)}", lambda ours, theirs: ours <= theirs + margin)


def at_most(bound: float, unit: str) -> Target:
    return Target(f"at most {show(bound, unit)}", lambda ours, _: ours <= bound, needs_peer=False)


def at_least(bound: float, unit: str) -> Target:
    return Target(f"at least {show(bound, unit)}", lambda ours, _: ours >= bound, needs_peer=False)


@dataclass(frozen=True)
class Row:
    what: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float | None = None  # None if there is no peer, or it was not run
    target: Target | None = None

    def __str__(self) -> str:
        against = "" if self.theirs is None else f"{self.peer}: {show(self.theirs, self.unit)}"
        target = self.target.text if self.target else ""
        cells = self.what, show(self.ours, self.unit), against, self._ratio(), target, self._result()
        return f"| {' | '.join(cells)} |"

    def _ratio(self) -> str:
        if not self.theirs:
            return ""
        ratio = self.ours / self.theirs
        return f"1/{1 / ratio:,.0f}" if 0 < ratio < 0.1 else f"{ratio:.2f}"

    def _result(self) -> str:
        if self.target is None:
            return ""
        if self.theirs is None and self.target.needs_peer:
            return "not compared"
        return "met" if self.target.is_met(self.ours, self.theirs or 0) else "**missed**"
