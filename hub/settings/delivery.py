"""[ftp] and [status]"""

import posixpath
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import Field, PlainValidator

from hub.settings.section import ExistingFile, Section, Whole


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

    def path_of(self, relative: str) -> str:
        return posixpath.join(self.folder, relative)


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
    ca_file: ExistingFile | None = None
    connections: Whole = Field(4, ge=1, le=64)


class StatusSettings(Section):
    address: Annotated[Address, PlainValidator(_parse_address)] | None = None
