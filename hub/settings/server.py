"""[server]"""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from hub.settings.section import Section, UserPath, Whole

_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str:
    """The URL's scheme, host and port in one spelling, so that origins can be compared."""
    parts = urlsplit(url)
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
        raise ValueError("should be a URL such as https://console.example.org")
    return f"{parts.scheme}://{parts.hostname}:{parts.port or _DEFAULT_PORTS[parts.scheme]}"


def _checked_url(url: str) -> str:
    origin_of(url)
    return url


WebUrl = Annotated[str, AfterValidator(_checked_url)]


class ServerSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    port: Whole = Field(8066, ge=0, le=65535)
    state: UserPath = Field(Path("state"), validate_default=True)
    url: WebUrl | None = None
    origins: tuple[WebUrl, ...] = ()
