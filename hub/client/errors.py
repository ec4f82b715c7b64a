"""What the client raises."""

import json
from typing import Self

from hub.model.errors import HubError

_DISK_FULL = 507


class ClientError(HubError):
    """Anything that the client raises."""


class Unreachable(ClientError):
    """The hub did not answer."""


class ApiError(ClientError):
    """The hub said no. `status` is the HTTP status, and `detail` the cause."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status, self.detail = status, detail

    def __reduce__(self) -> tuple[type[Self], tuple[int, str]]:
        return type(self), (self.status, self.detail)


def error_in(status: int, body: bytes | bytearray, url: str) -> ClientError:
    """A proxy answers in many ways while its hub is away, so only the hub's own refusal is final."""
    try:
        detail = str(json.loads(body)["detail"])
    except (ValueError, KeyError, TypeError):
        return Unreachable(f"cannot reach the hub at {url}: something else answers there, with HTTP {status}")
    return Unreachable(detail) if status >= 500 and status != _DISK_FULL else ApiError(status, detail)
