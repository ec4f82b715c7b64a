"""One result of `trainhub doctor`."""

from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True, slots=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    detail: str
    mend: str | None = None

    @classmethod
    def ok(cls, subject: str, detail: str) -> Self:
        return cls("ok", subject, detail)

    @classmethod
    def warning(cls, subject: str, detail: str, mend: str) -> Self:
        return cls("warning", subject, detail, mend)

    @classmethod
    def problem(cls, subject: str, detail: str, mend: str) -> Self:
        return cls("problem", subject, detail, mend)
