"""Wiring. The only module that names a concrete pool."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from hub.delivery.archive import Archive
from hub.delivery.courier import Channel, Courier
from hub.delivery.status import StatusSocket
from hub.logs.files import LogFolder
from hub.model.errors import SettingsError, StateError
from hub.model.run import Run
from hub.pool.protocol import Pool
from hub.sessions.access import ensure_admin_token
from hub.sessions.admission import Admission
from hub.sessions.ledger import Ledger
from hub.sessions.reconciler import Reconciler
from hub.sessions.service import Sessions
from hub.settings.pools import KubernetesPoolSettings
from hub.settings.root import Settings
from hub.store import runs
from hub.store.database import Database, open_database
from hub.web.routes import build_application
from hub.web.server import listen, serve_on

Loop = Callable[[], Coroutine[Any, Any, object]]

_FIRST_SIGHT_SECONDS = 3.0


@asynccontextmanager
async def running_hub(settings: Settings) -> AsyncIterator[int]:
    """Serves for as long as the block lasts, and gives it the port. Leaving the block stops no run."""
    async with AsyncExitStack() as stack:
        db = stack.enter_context(open_database(settings.server.state))
        listener = stack.enter_context(listen(settings.server))
        port: int = listener.getsockname()[1]
        await ensure_admin_token(db, settings.server.state)
        pools: dict[str, Pool] = {}
        for name in settings.pools:
            pools[name] = await _open_pool(name, settings, db.hub_id)
            stack.push_async_callback(pools[name].close)
        sessions, loops = await _assemble(settings, db, pools, stack)
        group = await stack.enter_async_context(asyncio.TaskGroup())
        for loop in loops:
            stack.callback(group.create_task(loop()).cancel)
        await _first_sight(sessions)
        stack.callback(
            group.create_task(
                serve_on(listener, build_application(settings, sessions, port), settings)
            ).cancel
        )
        yield port


async def _open_pool(name: str, settings: Settings, hub_id: str) -> Pool:
    # Imported here, because the Kubernetes client alone costs half a second and much memory.
    own, state = settings.pools[name], settings.server.state
    if isinstance(own, KubernetesPoolSettings):
        from hub.k8s.pool import KubernetesPool

        return await KubernetesPool.open(name, own, hub_id)
    if sys.platform != "linux":
        raise SettingsError(f"pools.{name}.backend: a local pool needs Linux")
    from hub.local.pool import LocalPool

    return LocalPool(own, state / "local" / name, state / "volumes")


async def _assemble(
    settings: Settings, db: Database, pools: Mapping[str, Pool], stack: AsyncExitStack
) -> tuple[Sessions, list[Loop]]:
    unsettled = await db.read(runs.unsettled)
    _check_pools_exist(unsettled, pools)
    logs = LogFolder(settings.server.state / "logs")
    channels: list[Channel] = [StatusSocket(settings.status.address)] if settings.status.address else []
    couriers = [Courier(channel, db) for channel in channels]
    ledger = Ledger(db, unsettled, couriers)
    stack.push_async_callback(ledger.close)
    admission = Admission(ledger, pools)
    loops: list[Loop] = [Reconciler(ledger, pools, logs, admission).serve, admission.serve]
    loops += [courier.serve for courier in couriers]
    if settings.ftp.url:
        archive = Archive(settings.ftp.url, settings.ftp, db, logs)
        archive.resume(await db.read(runs.unarchived))
        ledger.listeners.append(archive.on_run_changed)
        loops.append(archive.serve)
    return Sessions(settings, db, ledger, admission, pools, logs), loops


def _check_pools_exist(unsettled: Iterable[Run], pools: Mapping[str, Pool]) -> None:
    for run in unsettled:
        if run.job.pool not in pools:
            raise StateError(
                f"pools.{run.job.pool}: run {run.number} of {run.key} is still in this pool, which the"
                " settings no longer have; put it back until its runs have ended"
            )


async def _first_sight(sessions: Sessions) -> None:
    """The first consoles should not get empty node lists. A cluster that is down must not hold the hub."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_FIRST_SIGHT_SECONDS):
            while sessions.problems():
                await asyncio.sleep(0.01)
