"""Ways into a run that is going."""

import shlex
from contextlib import suppress

import click

from hub.cli.options import connect, task_argument
from hub.model.errors import HubError

rank_option = click.option("--rank", type=click.IntRange(0), default=0, show_default=True)


@click.command()
@task_argument
@rank_option
@click.argument("command", nargs=-1)
def shell(task: str, rank: int, command: tuple[str, ...]) -> None:
    """Open a terminal in a rank of a running run.

    It has the rank's variables and working folder. With a COMMAND after --, it runs that instead.
    """
    import asyncio

    from hub.cli.terminal import run_shell

    line = command[0] if len(command) == 1 else shlex.join(command)
    raise SystemExit(asyncio.run(run_shell(connect(), task, rank, line)))


@click.command()
@task_argument
@click.argument("port", type=click.IntRange(1, 65535))
@click.option("--local", type=click.IntRange(0, 65535), help="The port here. By default the same; 0 for any.")
@rank_option
def forward(task: str, port: int, local: int | None, rank: int) -> None:
    """Bring a rank's PORT, such as TensorBoard's, to this machine."""
    import asyncio

    from hub.cli.terminal import forward_port

    client = connect()
    if (session := client.get(task)).ended:
        raise HubError(f"run {session.run} of {task} is {session.state}, not running")
    with suppress(KeyboardInterrupt):
        asyncio.run(forward_port(client, task, rank, port, port if local is None else local))


@click.command()
@task_argument
def notebook(task: str) -> None:
    """Print a link that signs in to a debug run's JupyterLab."""
    click.echo(connect().notebook(task))


COMMANDS = [shell, forward, notebook]
