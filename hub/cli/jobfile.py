"""Reading a job spec from YAML, TOML or JSON.

Numbers are kept as they are written, and the hub converts those that it needs: `PYTHON: 3.10` must not
become 3.1, nor `COUNTRY: no` false.
"""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from hub.model.errors import HubError, describe


class BadJobFile(HubError):
    pass


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return _once_each(self.construct_pairs(node, deep))


def read_job_file(file: Path) -> dict[str, Any]:
    try:
        spec = _parse(file.read_text(encoding="utf-8-sig"), file.suffix.lower())
    except OSError as error:
        raise BadJobFile(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadJobFile(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise BadJobFile(f"{file}: not valid YAML: {error.problem}{line}") from None
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        raise BadJobFile(f"{file}: not valid {file.suffix[1:].upper()}: {error}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise BadJobFile(f"{file}: {describe(error)}") from None
    if not isinstance(spec, dict):
        raise BadJobFile(f"{file}: should hold keys and values, such as `command: python train.py`")
    return spec


def _parse(text: str, suffix: str) -> Any:
    if suffix == ".toml":
        return tomllib.loads(text, parse_float=str)
    if suffix == ".json":
        return json.loads(text, parse_float=str, object_pairs_hook=_once_each)
    spec = yaml.load(text, _TextLoader)
    if not isinstance(spec, dict):
        return spec
    return {key: None if value in ("", "~", "null") else value for key, value in spec.items()}


def _once_each(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    table: dict[Any, Any] = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise ValueError("a key is not plain text; put quotes around a value that begins with { or [")
        if key in table:
            raise ValueError(f"{key}: the key is given twice")
        table[key] = value
    return table
