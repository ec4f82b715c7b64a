"""[classic]"""

from hub.settings.section import Network, Section


class ClassicSettings(Section):
    trusted: tuple[Network, ...] = ()
    pool: str | None = None
