"""What several commands share."""

import itertools
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from hub.model.errors import HubError

if TYPE_CHECKING:
    from hub.client.client import Client


def connect() -> "Client":
    from hub.client.client import Client

    return Client()


def complete_task(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    with suppress(HubError):
        from hub.cli.phrases import short_name

        client = connect()
        names = (short_name(session, client.user) for session in itertools.islice(client.sessions(), 200))
        return [name for name in names if name.startswith(typed)]
    return []


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
task_argument = click.argument("task", shell_complete=complete_task)
run_number = click.option("--run", type=click.IntRange(1), help="An earlier run's number.")
label_filter = click.option(
    "-l",
    "--label",
    "labels",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Only sessions with this label. Repeatable.",
)
detach_flag = click.option(
    "-d", "--detach", is_flag=True, help="Queue it and return, without following its log."
)
