"""[scheduler]"""

from pydantic import Field

from hub.settings.section import Duration, Section, Whole


class SchedulerSettings(Section):
    avoid_after: Whole = Field(3, ge=1)
    avoid_for: Duration = 900.0
