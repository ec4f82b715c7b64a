"""The heads of requests to a notebook, and of its answers. Pure.

A connection carries one request. Cookies pass in neither direction: browsers share them between ports.
"""

import re
from http import HTTPStatus

import h11

from hub.model.errors import Refused, Unavailable

LONGEST = 2**16
END = b"\r\n\r\n"

_NOT_PASSED_IN = re.compile(
    rb"host|cookie|authorization|origin|referer|connection|keep-alive|expect|upgrade|proxy-.*|x-forwarded-.*|forwarded"
)
_NOT_PASSED_OUT = re.compile(
    rb"(?i)\s*(set-cookie2?|connection|keep-alive|clear-site-data|service-worker-allowed)\s*:"
)


def parse_request(head: bytes) -> h11.Request:
    parser = h11.Connection(h11.SERVER, LONGEST)
    parser.receive_data(head)
    try:
        request = parser.next_event()
    except h11.RemoteProtocolError:
        request = h11.NEED_DATA
    if not isinstance(request, h11.Request) or parser.trailing_data[0]:
        raise Refused("that is not an HTTP request")
    return request


def header(request: h11.Request, name: bytes) -> str:
    return "; ".join(value.decode("latin-1") for key, value in request.headers if key == name)


def wants_socket(request: h11.Request) -> bool:
    return header(request, b"upgrade").lower() == "websocket"


def passed_in(request: h11.Request, token: str) -> bytes:
    lines = [b"%s %s HTTP/1.1" % (request.method, request.target), b"Host: localhost"]
    lines += [b"%s: %s" % pair for pair in request.headers if not _NOT_PASSED_IN.fullmatch(pair[0])]
    lines += (
        [b"Connection: Upgrade", b"Upgrade: websocket"] if wants_socket(request) else [b"Connection: close"]
    )
    return b"\r\n".join([*lines, f"Authorization: token {token}".encode()]) + END


def passed_out(head: bytes, request: h11.Request) -> bytes:
    """The notebook is its user's program, so a proxy in front must never reuse the connection to it."""
    status, *lines = re.split(rb"[\r\n]+", head)
    upgraded = status.startswith(b"HTTP/1.1 101") and wants_socket(request)
    if not upgraded and not re.match(rb"HTTP/1\.[01] [2-5][0-9][0-9]\b", status):
        raise Unavailable("what listens on the notebook's port does not answer as JupyterLab does")
    kept = [line for line in lines if line and not _NOT_PASSED_OUT.match(line)]
    return b"\r\n".join([status, *kept, b"Connection: Upgrade" if upgraded else b"Connection: close"]) + END


def own_answer(status: int, text: str = "", **headers: str) -> bytes:
    body = f"{text}\n".encode()
    fields = {
        "Content-Type": "text/plain; charset=utf-8",
        "Content-Length": len(body),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
        "Connection": "close",
        **{name.replace("_", "-").title(): value for name, value in headers.items()},
    }
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{k}: {v}" for k, v in fields.items())]
    return "\r\n".join(lines).encode() + END + body
