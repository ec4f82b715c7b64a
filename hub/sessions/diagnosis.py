"""Completing a failure, once all of its run's ranks have ended and their logs are in."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from hub.logs.files import LogFolder
from hub.logs.lines import readable_end
from hub.model.run import Ending, Run, State
from hub.model.symptoms import Symptom, recognise
from hub.pool.protocol import RankView
from hub.sessions.vault import Vault
from hub.sessions.verdict import explained, first_to_fail

_LAST_LINES = 20
_LAST_CHARACTERS = 4096
_WITHHELD = "(withheld, because a secret has changed since the run was given it; see the log)"


async def diagnose(run: Run, views: Sequence[RankView], logs: LogFolder, vault: Vault) -> Ending | None:
    """None for a run that has not failed, or whose failure is no rank's."""
    ending = run.ending
    if ending is None or ending.state is not State.FAILED or ending.rank is None:
        return None
    if len(views) > 1:
        symptoms = [await _symptom(await logs.get(run.id, rank).end()) for rank in range(len(views))]
        ending = first_to_fail(run, ending, views, symptoms)
    assert ending.rank is not None
    secrets = run.job.all_secrets
    # A line that is cut could begin with the end of a secret, which masking would miss.
    text = readable_end(await logs.get(run.id, ending.rank).end(), whole=bool(secrets))
    masked = await vault.masked(text, run.key.user, secrets, run.admitted_at or 0)
    symptom = await asyncio.to_thread(recognise, text if masked is None else masked)
    if masked is None:
        return explained(
            run, replace(ending, last_lines=_WITHHELD), None if symptom and symptom.quotes else symptom
        )
    last_lines = "\n".join(masked.split("\n")[-_LAST_LINES:])[-_LAST_CHARACTERS:]
    return explained(run, replace(ending, last_lines=last_lines), symptom)


async def _symptom(end: bytes) -> Symptom | None:
    return await asyncio.to_thread(lambda: recognise(readable_end(end)))
