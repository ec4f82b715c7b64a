"""Where a stream is asked to begin. Pure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from hub.model.errors import Refused
from hub.web.sockets import check_parameters

_NUMBER = "[0-9]{1,15}"
POSITION = re.compile(f"{_NUMBER}:{_NUMBER}")
_SHAPES = {
    "run": ("[1-9][0-9]{0,14}", "a run's number, from 1"),
    "from": (f"{POSITION.pattern}(,{POSITION.pattern})*", "ranks with their offsets, such as 0:29,1:512"),
    "ranks": (f"none|{_NUMBER}(,{_NUMBER})*", "ranks such as 0,3, or none"),
    "tail": (_NUMBER, "a number of bytes"),
    "so_far": ("1", "1, or be left out"),
    "token": (".*", "a token"),
}


@dataclass(frozen=True, slots=True)
class StreamRequest:
    run: int | None
    offsets: Mapping[int, int]
    ranks: frozenset[int] | None
    tail: int | None
    so_far: bool


def parse_request(query: Mapping[str, str]) -> StreamRequest:
    check_parameters(query, [*_SHAPES])
    for name, value in query.items():
        if not re.fullmatch(_SHAPES[name][0], value):
            raise Refused(f"{name}: should be {_SHAPES[name][1]}")
    if "from" in query and "run" not in query:
        raise Refused("from: needs run, because each run has its own offsets")
    numbers = {name: [int(number) for number in re.findall(_NUMBER, value)] for name, value in query.items()}
    pairs = numbers.get("from", [])
    return StreamRequest(
        run=numbers["run"][0] if "run" in query else None,
        offsets=dict(zip(pairs[::2], pairs[1::2], strict=True)),
        ranks=frozenset(numbers["ranks"]) if "ranks" in query else None,
        tail=numbers["tail"][0] if "tail" in query else None,
        so_far="so_far" in query,
    )
