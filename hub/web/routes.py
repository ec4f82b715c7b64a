"""The HTTP routes, and which connections go to the classic socket instead."""

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hub.sessions.service import Sessions
from hub.settings.root import Settings
from hub.web.classic.socket import ClassicSocket
from hub.web.peers import Origins, address_of


def build_application(settings: Settings, sessions: Sessions, port: int) -> ASGIApp:
    classic = ClassicSocket(settings, sessions, Origins(settings.server, port))
    http = _http_routes(sessions)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        is_classic = scope["type"] == "websocket" and not scope["path"].startswith("/api/")
        await (classic if is_classic else http)(scope, receive, send)

    return application


def _http_routes(sessions: Sessions) -> FastAPI:
    routes = FastAPI(title="trainhub", openapi_url=None)

    @routes.get("/healthz")
    async def healthz() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @routes.get("/readyz")
    async def readyz(request: Request) -> JSONResponse:
        problems = sessions.problems()
        if not problems:
            return JSONResponse({"status": "ok"})
        if not address_of(request.scope).is_loopback:  # a reason may name hosts and accounts
            problems = dict.fromkeys(problems, "cannot be seen; the hub's log says why")
        return JSONResponse({"status": "unavailable", "pools": problems}, status_code=503)

    return routes
