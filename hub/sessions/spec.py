"""The job spec, as people and programs write it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from hub.model.units import parse_quantity
from hub.settings.section import BadKey, Duration, Name, Quantity, Section, Whole, matching

# Linux passes at most 128 KiB in one argument or variable. The rest is room for what the hub adds.
LONGEST_ARGUMENT = 112 * 1024

_MOST_ITEMS = 4096
_THE_HUBS_OWN = re.compile(r"HUB_.*|RANK|NODE_RANK|WORLD_SIZE|NVIDIA_VISIBLE_DEVICES")
_NOT_OFFERED = ("size", "volume_size", "kind", "code", "datasets", "continue_from", "roles")


def _passable(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, which no process can be given")
    if (length := len(text.encode())) > LONGEST_ARGUMENT:
        raise ValueError(f"has {length} bytes, but a process can be given at most {LONGEST_ARGUMENT}")
    return text


def _not_the_hubs(name: str) -> str:
    if _THE_HUBS_OWN.fullmatch(name):
        raise ValueError(f"{name} is set by the hub")
    return name


def _truth_as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _tags_as_table(value: object) -> object:
    if isinstance(value, list) and all(isinstance(tag, str) for tag in value):
        return dict(tag.partition("=")[::2] for tag in value)
    return value


def _above_zero(text: str) -> str:
    if parse_quantity(text) <= 0:
        raise ValueError("should be more than 0")
    return text


def _bytes(text: str) -> str:
    if parse_quantity(text) < 2**20:
        raise ValueError(f"{text} is less than a mebibyte; did you leave out a unit, such as Mi or Gi?")
    return text


def _a_time(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    if isinstance(value, int | float) and 10**9 < value < 10**10:
        return datetime.fromtimestamp(value, UTC)
    raise ValueError("should be a date or a time, such as 2027-01-31 or 2027-01-31T18:00+01:00")


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Priority = Annotated[Whole, Field(ge=-(10**9), le=10**9)]
Passable = Annotated[str, BeforeValidator(_truth_as_text), AfterValidator(_passable)]
Variable = Annotated[
    str,
    matching(re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}"), "a variable's name, of letters, digits and _"),
    AfterValidator(_not_the_hubs),
]
LabelValue = Annotated[str, Field(max_length=256), BeforeValidator(_truth_as_text)]
Short = Annotated[str, Field(min_length=1, max_length=512)]


class Spec(Section):
    """What to run. Only `command` is required, and an unknown key is an error."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    command: Passable = Field(description="Run by the shell on every rank.")
    nodes: Whole = Field(1, ge=1, description="Ranks, each on a node of its own.")
    gpus: Whole = Field(0, ge=0, le=10**6, description="GPUs per rank.")
    node_names: tuple[Short, ...] | None = Field(None, min_length=1, description="One node for each rank.")
    gpu_type: Short | None = None
    pool: Name | None = None
    profile: Name | None = None
    image: Short | None = None
    cpus: Annotated[Quantity, AfterValidator(_above_zero)] | None = None
    memory: Annotated[Quantity, AfterValidator(_bytes)] | None = None
    shm: Annotated[Quantity, AfterValidator(_bytes)] | None = None
    env: dict[Variable, Passable] = Field(default_factory=dict)
    secrets: tuple[Variable, ...] = Field(
        (), max_length=100, description="Stored secrets, given as variables."
    )
    labels: Annotated[dict[Name, LabelValue], Field(max_length=32), BeforeValidator(_tags_as_table)] = Field(
        default_factory=dict
    )
    description: str = Field("", max_length=4096)
    stop_grace: Duration | None = Field(None, description="Seconds, or text such as 2m30s.")
    start_timeout: Duration | None = Field(None, gt=0)
    time_limit: Duration | None = Field(None, gt=0, description="It counts from the state `running`.")
    stall_after: Duration | None = Field(None, gt=0, description="Fail after this long with no output.")
    retries: Whole = Field(0, ge=0, description="New runs after a failure, with the same volume.")
    priority: Priority = Field(0, description="Higher goes first.")
    team: Name | None = Field(None, description="Whose share and quota it uses. By default the user's first.")
    deadline: Annotated[datetime, BeforeValidator(_a_time), AfterValidator(_in_utc)] | None = Field(
        None, description="It orders only the user's own runs. Without a zone it is in UTC."
    )
    preemptible: bool = Field(False, description="It may go beyond a quota, and be stopped and queued again.")
    markers: bool = Field(
        False, description="Let done and error markers that the command prints end the run."
    )

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in _NOT_OFFERED:
            if key in data:
                raise BadKey(key, "this hub does not offer it")
        for key, value in data.items():  # before the items are checked, which for a million would take long
            if isinstance(value, list | dict) and len(value) > _MOST_ITEMS:
                raise BadKey(key, f"has more than {_MOST_ITEMS} items")
        given = {
            key: value for key, value in data.items() if value is not None or key not in cls.model_fields
        }
        if isinstance(names := given.get("node_names"), list) and names:
            given.setdefault("nodes", len(names))
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.command.strip():
            raise BadKey("command", "is empty")
        if self.node_names and not self.nodes == len(self.node_names) == len(set(self.node_names)):
            raise BadKey("node_names", f"should name {self.nodes} different nodes, one for each rank")
        if both := self.env.keys() & self.secrets:
            raise BadKey("secrets", f"{min(both)} is in env too")
        return self
