"""How runner.sh is started, and what it leaves behind."""

import math
from pathlib import Path

from hub.model.job import Job
from hub.model.run import Reason
from hub.pool.protocol import Cause

RUNNER = Path(__file__).with_name("runner.sh")


def runner_arguments(job: Job, rank: int, folder: str, note: str) -> list[str]:
    return [folder, job.role(rank), str(math.ceil(job.stop_grace)), note]


def cause_in_note(note: str) -> Cause | None:
    event, _, code = note.strip().partition(" ")
    if event == "init_failed" and code.isdecimal():
        return Cause(Reason.INIT_FAILED, f"ran the init script, which exited with code {code}")
    return None
