"""What admitted runs are waiting for just now. It is shown, but never stored."""

from hub.model.run import Run
from hub.sessions.ledger import Ledger


class Remarks:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._texts: dict[str, str] = {}
        ledger.listeners.append(self._on_run_changed)

    def get(self, run: Run) -> str | None:
        return self._texts.get(run.id)

    def put(self, run: Run, text: str) -> None:
        if run.id in self._ledger.admitted and self._texts.get(run.id, "") != text:
            self._texts[run.id] = text
            self._ledger.signal(run.key).fire()

    def _on_run_changed(self, old: Run | None, new: Run) -> None:
        if old and old.state is not new.state:
            self._texts.pop(new.id, None)
