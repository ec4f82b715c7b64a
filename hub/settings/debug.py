"""[debug]"""

from pydantic import Field

from hub.settings.section import Duration, Section, Whole
from hub.settings.server import WebUrl


class DebugSettings(Section):
    command: str = Field("jupyter lab", min_length=1)
    idle_after: Duration = Field(3600.0, gt=0)
    port: Whole | None = Field(None, ge=0, le=65535)
    url: WebUrl | None = None
