"""What a hub builds whatever its settings, built once in the process that the tests' hubs fork from."""

import asyncio
import gc

import hub.cli.main
import hub.cli.serving
import hub.k8s.pool
import hub.local.pool
import hub.slurm.pool
import hub.web.routes


async def _miss_every_route(routes):
    """FastAPI prepares its routes only as requests reach them."""

    async def ignore(*_):
        pass

    await routes(
        {"type": "http", "method": "GET", "path": "/api/none", "headers": [], "query_string": b""},
        ignore,
        ignore,
    )


_ROUTES = hub.web.routes.build_routes()
asyncio.run(_miss_every_route(_ROUTES))
hub.web.routes.build_routes = lambda: _ROUTES
gc.freeze()
