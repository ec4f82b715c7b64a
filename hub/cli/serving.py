"""`trainhub serve`"""

import asyncio
import gc
import logging

from hub.app.serving import running_hub
from hub.settings.root import Settings

logger = logging.getLogger("hub")


async def serve_for_ever(settings: Settings, new_admin_token: bool) -> None:
    async with running_hub(settings, new_admin_token=new_admin_token) as url:
        gc.freeze()  # else each full collection walks all that was loaded, and holds up the logs meanwhile
        gc.enable()
        server = settings.server
        logger.info(
            "listening on %s, at %s; the state and admin.token are in %s", server.host, url, server.state
        )
        await asyncio.Event().wait()
