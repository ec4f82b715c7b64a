"""Tells the viewers of waiting runs when a plan has changed their place, reason or estimate."""

import asyncio
from typing import NoReturn

from hub.scheduling.snapshot import Wait
from hub.sessions.admission import Admission
from hub.sessions.ledger import Ledger

# One admission moves every run up. Woken all at once, thousands of viewers would hold up the logs.
_AT_ONCE = 20


async def announce_plans(ledger: Ledger, admission: Admission) -> NoReturn:
    planned = asyncio.Event()
    told: dict[str, Wait] = {}
    with admission.planned.heard_by(planned.set):
        while True:
            await planned.wait()
            planned.clear()
            before, told = told, {}
            for count, key in enumerate(ledger.watched(), 1):
                if (run := ledger.active(key)) and (wait := admission.wait_of(run)):
                    told[run.id] = wait
                    if wait != before.get(run.id):
                        ledger.signal(key).fire()
                if count % _AT_ONCE == 0:
                    await asyncio.sleep(0.001)
