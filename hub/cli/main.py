"""The commands and their options."""

import os
from pathlib import Path

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="trainhub")
def main() -> None:
    """Queue, run and watch multi-node training sessions."""


@main.command()
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file of settings.")
def serve(config: Path | None) -> None:
    """Run the hub. Stopping it stops no run.

    Every setting has a default, and a TRAINHUB_SECTION__KEY variable that overrides the file.
    """
    from hub.cli.process import one_line_errors, run_until_signalled
    from hub.settings.loading import load_settings

    with one_line_errors():
        settings = load_settings(config, os.environ)
        from hub.cli.serving import serve_for_ever

        run_until_signalled(serve_for_ever(settings), log_level="INFO")


@main.command()
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default="state/demo",
    show_default=True,
    help="Where the demo's hub and FTP server keep their files.",
)
def demo(state: Path) -> None:
    """Train a small model on two ranks, through a hub of its own."""
    from hub.cli.process import one_line_errors, run_until_signalled
    from hub.demo.story import run_demo

    with one_line_errors():
        succeeded = run_until_signalled(run_demo(state.absolute()), log_level="WARNING")
    raise SystemExit(0 if succeeded else 1)
