"""Pydantic's findings in plain words."""

from collections.abc import Mapping
from typing import Any

from hub.model.errors import describe
from hub.settings.section import BadKey

_PLAIN_WORDS = {
    "tuple_type": "should be a list, in [ ]",
    "dict_type": "should be a table of names and values",
    "model_type": "should be a table",
    "model_attributes_type": "should be a table",
    "path_type": "should be a path, in quotes",
    "string_type": "should be text",
    "int_parsing": "should be a whole number",
    "int_from_float": "should be a whole number",
    "int_type": "should be a whole number",
    "bool_parsing": "should be true or false",
    "missing": "is required",
}


def in_words(problem: Mapping[str, Any]) -> tuple[str, str]:
    """The dotted key at fault, and what is wrong with it."""
    path = [str(part) for part in problem["loc"] if part != "[key]"]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        path.append(cause.key)
    if problem["type"] == "union_tag_invalid":
        path.append(problem["ctx"]["discriminator"].strip("'"))
        message = f"should be one of {problem['ctx']['expected_tags']}"
    elif isinstance(cause, Exception):
        message = describe(cause)
    else:
        message = _PLAIN_WORDS.get(problem["type"], problem["msg"].removeprefix("Input "))
    return ".".join(part[:80] if part.isprintable() else ascii(part[:80]) for part in path), message
