"""Serves the console's files. They hold no data, and need no token."""

import functools
import hashlib
from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import Response

from hub.model.errors import NotFound

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgraded hub could meet a mix of old and new modules
}


@router.api_route("/", methods=["GET", "HEAD"])
async def index(request: Request) -> Response:
    return await console_file(request, "index.html")


@router.get("/console/{name:path}")
async def console_file(request: Request, name: str) -> Response:
    if name not in _files():
        raise NotFound("the console has no such file")
    content, tag = _files()[name]
    if request.headers.get("if-none-match") == tag:
        return Response(None, 304, {**_HEADERS, "ETag": tag})
    return Response(content, 200, {**_HEADERS, "ETag": tag}, _TYPES[Path(name).suffix])


@functools.cache
def _files() -> dict[str, tuple[bytes, str]]:
    return {
        path.relative_to(_FOLDER).as_posix(): (content, f'"{hashlib.sha256(content).hexdigest()[:32]}"')
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
        for content in [path.read_bytes()]
    }
