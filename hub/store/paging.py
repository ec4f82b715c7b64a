"""Lists that come in pages, newest first."""

from collections.abc import Iterable
from typing import Any, TypeVar

T = TypeVar("T")
# The items, and what the next page starts before, as a reply's `next` has it.
Paged = tuple[list[T], str | None]


def cut(rows: Iterable[tuple[Any, ...]], limit: int) -> Paged[tuple[Any, ...]]:
    """Each row begins with its place. One more than the limit shows that there is a next page."""
    found = list(rows)
    return found[:limit], str(found[limit - 1][0]) if len(found) > limit else None
