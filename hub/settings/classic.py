"""[classic]"""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from pydantic import PlainValidator

from hub.settings.section import Section

Network = Annotated[IPv4Network | IPv6Network, PlainValidator(lambda value: ip_network(str(value)))]


class ClassicSettings(Section):
    trusted: tuple[Network, ...] = ()
    pool: str | None = None
