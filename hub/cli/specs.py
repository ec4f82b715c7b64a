"""Making specs from a job file, options and a sweep. Pure. The hub checks the result."""

import itertools
import math
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

Spec = dict[str, Any]

_MOST_IN_A_SWEEP = 1000
_CODE_OPTIONS = {"git": "git", "ref": "ref", "secret": "git_secret"}


def with_options(spec: Spec, options: Mapping[str, Any], environment: Mapping[str, str]) -> Spec:
    """Options replace the file's keys, except that variables, labels and secrets are added to its own."""
    given = {key: value for key, value in options.items() if value not in (None, ())}
    if code := {key: given.pop(option) for key, option in _CODE_OPTIONS.items() if option in given}:
        earlier = {
            key: value for key, value in _table(spec, "code").items() if key != "commit" or "ref" not in code
        }
        given["code"] = code if "git" in code else {**earlier, **code}
    if "env" in given:
        given["env"] = {**_table(spec, "env"), **dict(_variable(word, environment) for word in given["env"])}
    if "labels" in given:
        given["labels"] = {**_table(spec, "labels"), **_pairs(given["labels"])}
    if "secrets" in given and isinstance(spec.get("secrets"), list):
        given["secrets"] = [*spec["secrets"], *given["secrets"]]
    return {**spec, **given}


def with_command(spec: Spec, words: Sequence[str]) -> Spec:
    needs_none = spec.keys() & {"roles", "benchmark"} or spec.get("kind", "train") != "train"
    if not words and "command" not in spec and not needs_none:
        raise click.UsageError("give a command after --, or a job file that has one")
    return {**spec, "command": words[0] if len(words) == 1 else shlex.join(words)} if words else spec


def sweep(name: str, spec: Spec, words: Sequence[str], each: Sequence[str]) -> dict[str, Spec]:
    """By task, a spec for every combination of the values."""
    axes = {key: [value.strip() for value in values.split(",")] for key, values in _pairs(each).items()}
    if len(axes) < len(each) or not all(map(all, axes.values())) or "sweep" in axes:
        raise click.UsageError(
            "--each takes NAME=VALUE,VALUE,..., with each name once, and not the name sweep"
        )
    if (count := math.prod(map(len, axes.values()))) > _MOST_IN_A_SWEEP:
        raise click.UsageError(f"--each would make {count} tasks, and the most is {_MOST_IN_A_SWEEP}")
    points = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return {f"{name}-{n}": _at(point, name, spec, words) for n, point in enumerate(points, 1)}


def _at(point: Mapping[str, str], name: str, spec: Spec, words: Sequence[str]) -> Spec:
    command: Any
    if len(words) > 1:
        command = shlex.join(_filled(word, point, str) for word in words)
    elif isinstance(command := with_command(spec, words).get("command"), str):
        command = _filled(command, point, _as_shell_word)
    labels = {**_table(spec, "labels"), **point, "sweep": name.rpartition("/")[2]}
    return {**spec, "command": command, "env": {**_table(spec, "env"), **point}, "labels": labels}


def _filled(text: str, point: Mapping[str, str], render: Callable[[str], str]) -> str:
    # ${name} is the shell's own, and gets the value from the variable.
    return re.sub(
        r"(?<!\$)\{(\w+)\}", lambda found: render(point[found[1]]) if found[1] in point else found[0], text
    )


def _as_shell_word(value: str) -> str:
    """Quoting it would be wrong if the placeholder already stands in quotes, so such a value is refused."""
    if shlex.quote(value) != value:
        raise click.UsageError(
            f'the value {value!r} cannot be put into shell code; use "$NAME" for {{NAME}} there'
        )
    return value


def _pairs(words: Sequence[str]) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in map(str, words))


def _table(spec: Spec, key: str) -> dict[str, Any]:
    value = spec.get(key) or {}
    if key == "labels" and isinstance(value, list):
        return _pairs(value)
    if not isinstance(value, dict):
        raise click.UsageError(f"the job file's {key} should be a table of names and values")
    return value


def _variable(word: str, environment: Mapping[str, str]) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if not equals and name not in environment:
        raise click.UsageError(f"--env {name} has no value, and there is no such variable here")
    return name, value if equals else environment[name]
