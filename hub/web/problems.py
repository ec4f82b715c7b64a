"""Errors as RFC 9457 problems, for requests and for refused sockets."""

import json
from dataclasses import dataclass
from http import HTTPStatus

from starlette.responses import Response

from hub.model.errors import Forbidden, HubError, NotFound, NotSignedIn, TooMany, Unavailable, WrongState

MEDIA_TYPE = "application/problem+json"


class TooLarge(HubError):
    pass


@dataclass(frozen=True, slots=True)
class Problem:
    type: str
    title: str
    status: int
    detail: str


_STATUSES = {
    NotSignedIn: 401,
    Forbidden: 403,
    NotFound: 404,
    WrongState: 409,
    TooLarge: 413,
    TooMany: 429,
    Unavailable: 503,
}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    """Sent to a socket's handshake, the response refuses it."""
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Response(json.dumps(body), status, {**challenge, **(headers or {})}, MEDIA_TYPE)


def problem_for(error: HubError) -> Response:
    return problem(
        next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422), str(error)
    )
