"""[quotas] and [teams.NAME]"""

from typing import Annotated

from pydantic import AfterValidator, Field

from hub.model.job import KINDS
from hub.settings.section import BadKey, Name, Section, Whole, suggest


def _known_kinds(counts: dict[str, int]) -> dict[str, int]:
    for kind in counts.keys() - KINDS:
        raise BadKey(kind, f"no such kind of run; {suggest(kind, KINDS)}")
    return counts


class QuotaSettings(Section):
    gpus: Whole | None = Field(None, ge=0, le=10**6)
    runs: Annotated[dict[str, Annotated[Whole, Field(ge=0, le=10**6)]], AfterValidator(_known_kinds)] = Field(
        default_factory=dict
    )


class UserQuotaSettings(QuotaSettings):
    """Each user's, and in `users` those that differ."""

    users: dict[Name, QuotaSettings] = Field(default_factory=dict)


class TeamSettings(QuotaSettings):
    members: tuple[Name, ...]
