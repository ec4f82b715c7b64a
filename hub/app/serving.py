"""A whole hub, put together."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

from hub.app.pools import open_pool
from hub.app.scheduling import open_admission
from hub.delivery.archive import Archive
from hub.delivery.courier import Channel, Courier
from hub.delivery.status import StatusSocket
from hub.delivery.webhooks import Hook, PersonalWebhooks, SiteWebhook
from hub.logs.disk import write_private
from hub.logs.files import LogFolder
from hub.model.errors import StateError
from hub.model.run import Run
from hub.pool.protocol import Pool
from hub.sessions.access import Access
from hub.sessions.capture import Allowance
from hub.sessions.driver import Surroundings
from hub.sessions.facade import Hub
from hub.sessions.herald import announce_plans
from hub.sessions.janitor import Janitor
from hub.sessions.ledger import Ledger
from hub.sessions.overview import Overview
from hub.sessions.reconciler import Reconciler
from hub.sessions.remarks import Remarks
from hub.sessions.retention import Retention
from hub.sessions.service import Sessions
from hub.sessions.steering import Steering
from hub.sessions.vault import Vault
from hub.settings.root import Settings
from hub.settings.server import ServerSettings
from hub.store import runs, sealed
from hub.store.database import Database, open_database
from hub.store.room import Room
from hub.store.sealed import Seal
from hub.web.routes import build_application
from hub.web.server import listen, serve_on, tls_context

Loop = Callable[[], Coroutine[Any, Any, object]]

_FIRST_SIGHT_SECONDS = 3.0


@asynccontextmanager
async def running_hub(settings: Settings, *, new_admin_token: bool = False) -> AsyncIterator[str]:
    """Serves for as long as the block lasts, and gives it the hub's URL. Leaving the block stops no run."""
    async with AsyncExitStack() as stack:
        server, tls = settings.server, tls_context(settings.server)
        room = Room(server.state, settings.limits.free_disk)
        room.problem()  # on a full disk this gives up the reserve, without which the database would not open
        db = stack.enter_context(open_database(server.state))
        listener = stack.enter_context(listen(server))
        port: int = listener.getsockname()[1]
        pools: dict[str, Pool] = {}
        for name in settings.pools:
            pools[name] = await open_pool(name, settings, db.hub_id)
            stack.push_async_callback(pools[name].close)
        hub, loops = await _assemble(settings, db, pools, room, stack)
        await hub.access.ensure_admin_token(server.state, renew=new_admin_token)
        url = _nearest_url(server, port)
        with suppress(OSError):  # a full disk must not keep the hub from its runs
            write_private(server.state / "url", f"{url}\n".encode())  # for the command line beside it
        group = await stack.enter_async_context(asyncio.TaskGroup())
        serve = partial(serve_on, listener, tls, build_application(hub, port), settings)
        loops.append(partial(_serve_when_in_sight, hub, serve))
        for loop in loops:
            stack.callback(group.create_task(loop()).cancel)
        yield url


async def _assemble(
    settings: Settings, db: Database, pools: Mapping[str, Pool], room: Room, stack: AsyncExitStack
) -> tuple[Hub, list[Loop]]:
    unsettled = await db.read(runs.unsettled)
    _check_pools_exist(unsettled, pools)
    logs, seal = LogFolder(settings.server.state / "logs"), _seal(settings)
    personal = PersonalWebhooks(settings.webhooks, db, seal, await db.read(sealed.webhooks))
    couriers = [Courier(channel, db) for channel in _channels(settings, personal, stack)]
    ledger, vault = Ledger(db, unsettled, couriers), Vault(db, seal)
    stack.push_async_callback(ledger.close)
    admission, roster = await open_admission(settings, db, ledger, pools, room)
    janitor, remarks = Janitor(db, pools, logs, archiving=bool(settings.ftp.url)), Remarks(ledger)
    allowance, warning = Allowance(room, settings.limits.log_bytes), settings.limits.time_limit_warning
    reconciler = Reconciler(pools, admission, Surroundings(ledger, logs, vault, remarks, allowance, warning))
    loops: list[Loop] = [reconciler.serve, admission.serve, janitor.serve, room.serve]
    loops.append(partial(announce_plans, ledger, admission))
    loops += [courier.serve for courier in couriers]
    if settings.retention.logs or settings.retention.volumes:
        loops.append(Retention(settings, db, ledger, pools, logs).serve)
    if settings.ftp.url:
        archive = Archive(settings.ftp.url, settings.ftp, db, logs)
        archive.resume(await db.read(runs.unarchived))
        ledger.listeners.append(archive.on_run_changed)
        loops.append(archive.serve)
    sessions, overview = (
        Sessions(settings, db, ledger, pools, vault, janitor, room),
        Overview(db, ledger, admission, pools, logs, remarks, roster),
    )
    steering = Steering(settings, db, ledger, admission)
    return Hub(settings, sessions, steering, overview, Access(db, settings.auth), vault, personal), loops


def _channels(settings: Settings, personal: PersonalWebhooks, stack: AsyncExitStack) -> list[Channel]:
    stack.push_async_callback(personal.close)
    channels: list[Channel] = [personal]
    if settings.status.address:
        channels.append(StatusSocket(settings.status.address))
    if settings.webhooks.url and settings.webhooks.secret:
        site = SiteWebhook(Hook(settings.webhooks.url, settings.webhooks.secret.get_secret_value()))
        stack.push_async_callback(site.close)
        channels.append(site)
    return channels


def _seal(settings: Settings) -> Seal:
    key_file = settings.auth.key_file or settings.server.state / "secret.key"
    if not key_file.exists():
        write_private(key_file, sealed.new_key())
    return Seal(key_file)


def _nearest_url(server: ServerSettings, port: int) -> str:
    if server.tls_certificate and server.url:  # the name that the certificate is for
        return server.url
    host = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}.get(server.host, server.host)
    return f"{server.scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _check_pools_exist(unsettled: Iterable[Run], pools: Mapping[str, Pool]) -> None:
    for run in unsettled:
        if run.job.pool not in pools:
            raise StateError(
                f"pools.{run.job.pool}: run {run.number} of {run.key} is still in this pool, which the"
                " settings no longer have; put it back until its runs have ended"
            )


async def _serve_when_in_sight(hub: Hub, serve: Loop) -> None:
    """The first consoles should not get empty node lists. A cluster that is down must not hold the hub."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_FIRST_SIGHT_SECONDS):
            while hub.overview.problems():
                await asyncio.sleep(0.01)
    await serve()
