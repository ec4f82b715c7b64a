"""Where a connection comes from: its address, and the page that opened it."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.types import Scope

from hub.settings.server import ServerSettings, origin_of


def address_of(scope: Scope) -> IPv4Address | IPv6Address:
    """The socket's own peer. No header can change it."""
    address = ip_address(scope["client"][0].partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


class Origins:
    """The Host header is no guide to the hub's own origin: DNS rebinding lets any page choose it."""

    def __init__(self, server: ServerSettings, port: int) -> None:
        loopback = [f"http://{host}:{port}" for host in ("127.0.0.1", "localhost", "[::1]")]
        self._allowed = {origin_of(url) for url in (*loopback, *server.origins, server.url) if url}

    def allow(self, headers: Iterable[tuple[bytes, bytes]]) -> bool:
        try:
            given = [
                origin_of(value.decode("latin-1")) for name, value in headers if name.lower() == b"origin"
            ]
        except ValueError:
            return False
        return self._allowed.issuperset(given)
