"""What lets a browser into one run's notebook: a ticket in a link, which it trades for a cookie."""

import base64
import hmac
import time
from collections.abc import Callable
from dataclasses import replace

import orjson

from hub.model.errors import NotSignedIn
from hub.sessions.access import Caller

_LIVES = {"ticket": 300.0, "cookie": 86400.0}
_HOW = "get a new link with `trainhub notebook TASK`"


class Passes:
    """Each stands for the token that asked for it, and ends with that token."""

    def __init__(self, sign: Callable[[str], str]) -> None:
        self._sign = sign

    def issue(self, kind: str, run_id: str, caller: Caller) -> str:
        body = (
            base64.urlsafe_b64encode(orjson.dumps([time.time() + _LIVES[kind], caller])).decode().rstrip("=")
        )
        return f"{body}.{self._sign(f'{kind} for {run_id}: {body}')}"

    def holder(self, kind: str, run_id: str, text: str, on_loopback: bool) -> Caller:
        body, _, signature = text.partition(".")
        if not text.isascii() or not hmac.compare_digest(
            signature, self._sign(f"{kind} for {run_id}: {body}")
        ):
            raise NotSignedIn(f"you are not signed in to this notebook; {_HOW}")
        ends_at, caller = orjson.loads(base64.urlsafe_b64decode(body + "=="))
        if ends_at < time.time():
            raise NotSignedIn(f"the {kind} has expired; {_HOW}")
        return replace(Caller(**caller), on_loopback=on_loopback)
