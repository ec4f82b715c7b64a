"""Tables for people, and JSON for scripts."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import click

from hub.client.events import session_from
from hub.model.finding import Finding
from hub.model.report import File, Session
from hub.model.units import show_bytes, show_duration

_COLOURS = {
    **dict.fromkeys(["succeeded", "ok", "online"], "green"),
    **dict.fromkeys(["failed", "problem", "offline"], "red"),
    **dict.fromkeys(["queued", "warning", "cordoned", "avoided"], "yellow"),
    **dict.fromkeys(["starting", "running"], "cyan"),
}
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def harmless(text: str) -> str:
    """Other people's text must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text))


def short_name(session: Session, me: str) -> str:
    return session.task if session.user == me else f"{session.user}/{session.task}"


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
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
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


def print_sessions(sessions: Sequence[Session], me: str) -> None:
    if not sessions:
        click.echo("There are no such sessions.", err=True)
        return
    rows = [
        (
            short_name(s, me),
            s.run,
            s.state,
            _size(s),
            _since(s.created_at),
            _since(s.started_at, s.ended_at),
            _remark(s),
        )
        for s in sessions
    ]
    print_table(["TASK", "RUN", "STATE", "GPUS", "AGE", "RAN", "NOTES"], rows)


def print_queue(queue: Mapping[str, Any], me: str) -> None:
    for pool, reason in queue["paused"].items():
        click.secho(harmless(f"Admission is paused in {pool}: {reason}".rstrip(": ")), fg="yellow")
    rows = [
        (
            s.queue.position,
            short_name(s, me),
            s.pool,
            s.team,
            s.priority,
            _size(s),
            _since(s.created_at),
            _start(s),
            s.detail,
        )
        for s in map(session_from, queue["items"])
        if s.queue
    ]
    if rows:
        print_table(["#", "TASK", "POOL", "TEAM", "PRIO", "GPUS", "AGE", "STARTS", "WHY"], rows)
    if not rows or len(rows) < queue["total"]:
        click.echo(
            f"{queue['total']} waiting in all; {len(rows)} shown." if queue["total"] else "No run waits.",
            err=True,
        )


def print_files(files: Sequence[File]) -> None:
    rows = [
        ("-" if f.is_dir else show_bytes(f.size), f.modified_at[:19], f.name + "/" * f.is_dir) for f in files
    ]
    if rows:
        print_table(["SIZE", "MODIFIED (UTC)", "NAME"], rows)
    else:
        click.echo("It is empty.", err=True)


def print_catalog(items: Sequence[Mapping[str, Any]]) -> None:
    def facts(item: Mapping[str, Any]) -> str:
        return " ".join(f"{key}={_plain(value)}" for key, value in item["details"].items() if value)

    rows = [
        {"kind": i["kind"], "name": i["name"], "details": facts(i), "description": i["description"]}
        for i in items
    ]
    print_items(rows, False, "The catalog has nothing of the kind.")


def print_scores(sessions: Sequence[Session], me: str) -> None:
    names = list(dict.fromkeys(name for session in sessions for name in session.scores or ()))[:12]
    rows = [
        (short_name(s, me), s.run, s.ended_at, *((s.scores or {}).get(name) for name in names))
        for s in sessions
    ]
    if rows:
        print_table(["TASK", "RUN", "ENDED", *(harmless(name) for name in names)], rows)
    else:
        click.echo("There are no scores that you may see.", err=True)


def print_outcomes(sessions: Iterable[Session], me: str, as_json: bool) -> None:
    """Each is told as it comes, so that an error half-way leaves no doubt about what was done."""
    done = []
    try:
        for session in sessions:
            done.append(session)
            if not as_json:
                click.echo(
                    f"{short_name(session, me)}  {session.state}  {harmless(_labels(session))}".rstrip()
                )
    finally:
        if as_json:
            print_json(done)


def print_session(session: Session) -> None:
    facts = {
        "session": f"{session.user}/{session.task}, run {session.run}",
        "state": f"{session.state} ({session.reason})" if session.reason else session.state,
        "why": why(session),
        "try": session.failure and session.failure.hint,
        "warning": "\n".join(session.warnings),
        "next run": session.next_run and str(session.next_run),
        "scores": _plain(session.scores or {}),
        "pool": session.pool,
        **{key: _plain(value) for key, value in session.spec.items() if key != "pool"},
        "time_limit": time_limit_of(session),
        "priority": session.priority,
        "team": session.team,
        "created": session.created_at,
        "started": session.started_at,
        "ended": session.ended_at,
    }
    for key, value in facts.items():
        if value:
            click.echo(
                click.style(f"{key:13} ", bold=True) + harmless(str(value)).replace("\n", "\n" + " " * 14)
            )
    if session.ranks:
        click.echo()
        rows = [
            (f"{r.rank} {r.role or ''}", r.node, r.gpus, r.exit_code, r.log_bytes, r.gap or "")
            for r in session.ranks
        ]
        print_table(["RANK", "NODE", "GPUS", "EXIT", "LOG BYTES", ""], rows)
    if session.failure and session.failure.last_lines:
        click.secho(f"\nThe last lines of rank {session.failure.rank}:", bold=True)
        click.echo(harmless(session.failure.last_lines))


def print_nodes(cluster: Mapping[str, Any]) -> None:
    def status(node: Mapping[str, Any]) -> str:
        if not node["online"]:
            return "offline"
        return "cordoned" if node["cordoned"] else "avoided" if node["avoided"] else "online"

    rows = [
        (n["name"], n["pool"], status(n), n["gpus"], n["gpus_free"], n["gpu_type"]) for n in cluster["nodes"]
    ]
    print_table(["NODE", "POOL", "STATUS", "GPUS", "FREE", "TYPE"], rows)
    for node in cluster["nodes"]:
        if node["avoided"]:
            click.echo(harmless("\n{name} is avoided until {avoided_until}: {avoided}.".format(**node)))
    click.echo(
        "\n{gpus_free} GPUs free, {gpus_used} in use; {running} running, {queued} queued.".format(**cluster)
    )


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        click.echo(f"{level} {finding.subject}: {harmless(finding.detail)}")
        if finding.mend:
            click.echo(f"{'':8} -> {finding.mend}")


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(key if item == "" else f"{key}={item}" for key, item in value.items())
    return " ".join(value) if isinstance(value, list) else str(value)


def _labels(session: Session) -> str:
    return _plain(session.spec.get("labels", {}))


def _size(session: Session) -> str:
    gpus = [rank.gpus for rank in session.ranks]
    return f"{len(gpus)}x{gpus[0]}" if len(gpus) > 1 and len(set(gpus)) == 1 else str(sum(gpus))


def why(session: Session) -> str:
    if session.queue:
        start = _start(session)
        place = f"number {session.queue.position} in the queue, {session.detail}".rstrip(", ")
        return f"{place}; it should start {start}" if start else place
    plain = session.state == "succeeded" or (session.ended and session.reason == "requested")
    return "" if plain else session.detail


def time_limit_of(session: Session) -> str | None:
    if session.time_limit is None:
        return None
    until = f", until {session.ends_at}" if session.ends_at and not session.ended else ""
    return show_duration(session.time_limit) + until


def _start(session: Session) -> str | None:
    if not session.queue or not session.queue.estimated_start:
        return None
    moment = datetime.fromisoformat(session.queue.estimated_start).astimezone()
    today = moment.date() == datetime.now(UTC).astimezone().date()
    return f"by {moment:%H:%M:%S}" if today else f"by {moment:%b %d %H:%M}"


def _remark(session: Session) -> str:
    return "; ".join(
        filter(None, [_labels(session), why(session), *session.warnings, session.spec.get("description")])
    )


def _since(start: str | None, end: str | None = None) -> str | None:
    if start is None:
        return None
    seconds = (
        (datetime.fromisoformat(end) if end else datetime.now(UTC)) - datetime.fromisoformat(start)
    ).total_seconds()
    return next(
        (f"{int(seconds // size)}{unit}" for unit, size in _UNITS.items() if seconds >= 2 * size),
        f"{max(0, int(seconds))}s",
    )
