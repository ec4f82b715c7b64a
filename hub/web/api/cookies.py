"""A browser's sign-in: its token in a cookie that no script can read, and that no other site can use."""

from urllib.parse import urlsplit

from fastapi import APIRouter, Request
from starlette.requests import cookie_parser
from starlette.responses import Response
from starlette.types import Scope

from hub.settings.server import ServerSettings, origin_of
from hub.web.api.parameters import PREFIX, TheHub
from hub.web.peers import header_values

router = APIRouter(tags=["accounts"])

_PLAIN_NAME = "trainhub_token"  # for a platform that sets the cookie itself
_LIFE = 30 * 86400


def _own_name(scope: Scope, server: ServerSettings) -> str:
    """Browsers share cookies between ports, so the name has the port that users open."""
    port = urlsplit(origin_of(server.url)).port if server.url else scope["server"][1]
    return f"{_PLAIN_NAME}_{port}"


def token_in_cookie(scope: Scope, server: ServerSettings) -> str | None:
    """Only where the browser vouches for the page. Any Origin has been checked by now.

    SameSite is not enough: another port of this host, such as the notebooks', is the same site.
    """
    if scope["type"] == "http" and not header_values(scope, b"origin"):
        own_page = {*header_values(scope, b"sec-fetch-site")} <= {"same-origin", "none"}
        if scope["method"] not in ("GET", "HEAD") or not own_page:
            return None
    cookies = cookie_parser("; ".join(header_values(scope, b"cookie")))
    return cookies.get(_own_name(scope, server)) or cookies.get(_PLAIN_NAME)


@router.post("/sign-in", status_code=204)
async def sign_in(hub: TheHub, request: Request) -> Response:
    """Put this request's token into the cookie."""
    secure = request.headers.get("origin", hub.settings.server.scheme).startswith("https")
    response = Response(status_code=204)
    name = _own_name(request.scope, hub.settings.server)
    response.set_cookie(
        name, request.scope["token"], _LIFE, path=PREFIX, secure=secure, httponly=True, samesite="strict"
    )
    return response


@router.post("/sign-out", status_code=204)
async def sign_out(hub: TheHub, request: Request) -> Response:
    """Remove the cookie. The token stays valid."""
    response = Response(status_code=204)
    for name in (_own_name(request.scope, hub.settings.server), _PLAIN_NAME):
        response.delete_cookie(name, path=PREFIX, httponly=True, samesite="strict")
    return response
