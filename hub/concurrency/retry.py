"""Trying again without hammering, and without filling the hub's log."""

import logging
import random

from hub.model.errors import AlreadyReported, Unavailable, describe

logger = logging.getLogger("hub")


class Retry:
    """One piece of work's streak of failures. A cause is logged once, however often it repeats."""

    def __init__(self, what: str, longest: float = 5.0) -> None:
        self._what = what
        self._longest = longest
        self._delay = 0.0
        self.cause: str | None = None

    def failed(self, error: Exception) -> float:
        """Note a failure, and return the seconds to wait."""
        if describe(error) != self.cause and not isinstance(error, AlreadyReported):
            self.cause = describe(error)
            unexpected = not isinstance(error, Unavailable | OSError)
            logger.warning(
                "%s: %s; trying again", self._what, self.cause, exc_info=error if unexpected else None
            )
        self._delay = min(self._longest, self._delay * 2 or 0.05)
        return self._delay * random.uniform(0.75, 1.0)

    def succeeded(self) -> None:
        if self.cause is not None:
            logger.info("%s: working again", self._what)
        self._delay, self.cause = 0.0, None
