"""Telling listeners that something has changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Signal:
    """Carries no data: a listener looks at the present state, so a slow one builds up no backlog."""

    __slots__ = ("__weakref__", "_listeners")

    def __init__(self) -> None:
        self._listeners: set[Callable[[], object]] = set()

    def fire(self) -> None:
        for listener in tuple(self._listeners):
            listener()

    @contextmanager
    def heard_by(self, listener: Callable[[], object]) -> Iterator[None]:
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)
