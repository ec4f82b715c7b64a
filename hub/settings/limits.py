"""[limits]"""

from pydantic import Field

from hub.settings.section import Duration, Section, Whole


class LimitSettings(Section):
    message_bytes: Whole = Field(2**20, ge=1024)
    ranks: Whole = Field(256, ge=1)
    queued_per_user: Whole = Field(10_000, ge=1)
    queued_bytes_per_user: Whole = Field(2**26, ge=1)
    first_message: Duration = Field(30.0, gt=0)
    start_timeout: Duration = Field(1200.0, gt=0)
    longest_start_timeout: Duration = 86400.0
    stop_grace: Duration = 10.0
    longest_stop_grace: Duration = 600.0
