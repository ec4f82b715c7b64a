"""What the client raises."""

import json
from contextlib import suppress
from typing import Self

from hub.model.errors import HubError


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


def error_in(status: int, body: bytes | bytearray) -> ClientError:
    with suppress(ValueError, KeyError, TypeError):
        return ApiError(status, str(json.loads(body)["detail"]))
    if status in (502, 503, 504):  # from a proxy whose hub is away
        return Unreachable(f"HTTP {status}")
    return ApiError(status, f"HTTP {status}, from something that does not answer as a hub does")
