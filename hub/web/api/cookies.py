"""A browser's sign-in: its token in a cookie that no script can read, and that no other site can use."""

from fastapi import APIRouter, Request
from starlette.requests import cookie_parser
from starlette.responses import Response
from starlette.types import Scope

from hub.web.api.parameters import PREFIX, TheHub
from hub.web.peers import header_values

router = APIRouter(tags=["accounts"])

COOKIE = "trainhub_token"
_LIFE = 30 * 86400


def token_in_cookie(scope: Scope) -> str | None:
    """Only where the browser vouches for the page. Any Origin has been checked by now.

    SameSite is not enough: another port of this host, such as the notebooks', is the same site.
    """
    if scope["type"] == "http" and not header_values(scope, b"origin"):
        own_page = {*header_values(scope, b"sec-fetch-site")} <= {"same-origin", "none"}
        if scope["method"] not in ("GET", "HEAD") or not own_page:
            return None
    return cookie_parser("; ".join(header_values(scope, b"cookie"))).get(COOKIE)


@router.post("/sign-in", status_code=204)
async def sign_in(hub: TheHub, request: Request) -> Response:
    """Put this request's token into the cookie."""
    secure = request.headers.get("origin", hub.settings.server.scheme).startswith("https")
    response = Response(status_code=204)
    response.set_cookie(
        COOKIE, request.scope["token"], _LIFE, path=PREFIX, secure=secure, httponly=True, samesite="strict"
    )
    return response


@router.post("/sign-out", status_code=204)
async def sign_out() -> Response:
    """Remove the cookie. The token stays valid."""
    response = Response(status_code=204)
    response.delete_cookie(COOKIE, path=PREFIX, httponly=True, samesite="strict")
    return response
