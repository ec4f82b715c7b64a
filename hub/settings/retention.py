"""[retention]"""

from pydantic import Field

from hub.settings.section import Duration, Section


class RetentionSettings(Section):
    logs: Duration | None = Field(None, gt=0)
    volumes: Duration | None = Field(None, gt=0)
    without_archive: bool = False
