"""Tables for people, and JSON for scripts."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import click

COLOURS = {
    **dict.fromkeys(["succeeded", "ok", "online"], "green"),
    **dict.fromkeys(["failed", "problem", "offline"], "red"),
    **dict.fromkeys(["queued", "warning", "cordoned", "avoided"], "yellow"),
    **dict.fromkeys(["starting", "running"], "cyan"),
}


def harmless(text: str) -> str:
    """Other people's text must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text))


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, default=asdict))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column gives way on a narrow terminal. A pipe gets everything."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [
        [" ".join(harmless("-" if value is None else str(value)).split()) for value in row] for row in rows
    ]
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), no_wrap=index < len(headings) - 1, overflow="fold")
    for row in cells:
        table.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_items(items: Sequence[Mapping[str, Any]], as_json: bool, if_none: str) -> None:
    if as_json:
        print_json(items)
    elif items:
        print_table([key.upper() for key in items[0]], [list(item.values()) for item in items])
    else:
        click.echo(if_none, err=True)
