"""`trainhub serve`"""

import asyncio
import logging

from hub.app import running_hub
from hub.sessions.access import ADMIN_TOKEN_FILE
from hub.settings.root import Settings

logger = logging.getLogger("hub")


async def serve_for_ever(settings: Settings) -> None:
    async with running_hub(settings) as port:
        host, state = settings.server.host, settings.server.state
        logger.info(
            "listening on ws://%s:%d, with its state in %s", f"[{host}]" if ":" in host else host, port, state
        )
        if not settings.classic.trusted:
            logger.info(
                "classic.trusted is empty, so a console needs ?token= from %s", state / ADMIN_TOKEN_FILE
            )
        for name, profile in settings.profiles.items():
            if profile.match is None:
                logger.warning("profiles.%s has no match, so it serves no request; match = {} fits all", name)
        await asyncio.Event().wait()
