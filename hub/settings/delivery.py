"""[ftp] and [status]"""

from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import Field, PlainValidator, field_validator

from hub.settings.section import Section, UserPath, Whole


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class FtpUrl:
    address: Address
    tls: bool
    folder: str
    user: str
    password: str = field(repr=False)


def _parse_ftp_url(value: object) -> FtpUrl:
    # The URL holds a password, so no part of it may reach the message.
    problem = ValueError(
        "should look like ftp://name:password@host:21/folder, or ftpes:// for explicit TLS;"
        " percent-encode any / ? # [ ] in the password"
    )
    try:
        parts = urlsplit(str(value))
        port = parts.port or 21
    except ValueError:
        raise problem from None
    if parts.scheme not in ("ftp", "ftpes") or not parts.hostname:
        raise problem
    if parts.query or parts.fragment or "@" in parts.path:
        raise problem
    return FtpUrl(
        Address(parts.hostname, port),
        tls=parts.scheme == "ftpes",
        folder=unquote(parts.path.removeprefix("/")),
        user=unquote(parts.username or "anonymous"),
        password=unquote(parts.password or ""),
    )


def _parse_address(value: object) -> Address:
    host, _, port = str(value).rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError(f"{value!r} should be a host and a port, such as backend:8020")
    return Address(host.strip("[]"), int(port))


class FtpSettings(Section):
    url: Annotated[FtpUrl, PlainValidator(_parse_ftp_url)] | None = None
    ca_file: UserPath | None = None
    connections: Whole = Field(4, ge=1, le=64)

    @field_validator("ca_file")
    @classmethod
    def _exists(cls, path: UserPath | None) -> UserPath | None:
        if path and not path.is_file():
            raise ValueError(f"there is no file {path}")
        return path


class StatusSettings(Section):
    address: Annotated[Address, PlainValidator(_parse_address)] | None = None
