"""Turning a request's fields into a job, with the site's profile and defaults. Pure.

It raises Refused for what could never run.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hub.model.errors import Forbidden, Refused
from hub.model.fields import REQUEST_FIELDS, render_argument
from hub.model.job import Init, Job, RankRequest, SessionKey
from hub.sessions.catalog import Catalog
from hub.sessions.spec_values import passable
from hub.sessions.templating import overlay_for
from hub.settings.limits import LimitSettings
from hub.settings.pools import KubernetesPoolSettings
from hub.settings.profiles import Profile
from hub.settings.root import Settings
from hub.settings.section import check_known

_NAME_PREFIX = re.compile(r"([a-z0-9][a-z0-9-]{0,31})?")
_IMAGE = re.compile(r"[A-Za-z0-9][\w.:@-]*(/[A-Za-z0-9][\w.:@-]*)*", re.ASCII)
_BUILT_IN = Profile.model_validate({})


def classic_job(key: SessionKey, given: Mapping[str, Any], pool: str, settings: Settings) -> Job:
    fields: dict[str, Any] = {**REQUEST_FIELDS, "selectedNodes": [], **given}
    name = next((name for name, profile in settings.profiles.items() if _matches(profile, fields)), None)
    profile = profile_of(name, key, settings)
    if not profile.entry and not fields["cmd"].strip():
        raise Refused("cmd is empty, and no profile with an entry of its own matches the request")
    _check_passable("cmd", fields["cmd"])
    if not fields["selectedNodes"]:
        raise Refused("selectedNodes is empty: give one entry for each rank")
    check_ranks(len(fields["selectedNodes"]), settings.limits)
    catalog = Catalog(settings, key.user)
    job = job_of(key, fields, profile, pool, settings, catalog)
    for rank in job.ranks:
        catalog.check_gpus(rank.gpus)
    spec = {"command": job.command, "nodes": len(job.ranks), "gpus": max(rank.gpus for rank in job.ranks)}
    return replace(job, spec={**spec, "profile": name} if name else spec)


def job_of(
    key: SessionKey,
    fields: Mapping[str, Any],
    profile: Profile,
    pool: str,
    settings: Settings,
    catalog: Catalog,
) -> Job:
    ranks = tuple(RankRequest(node["gpuNum"], node["nodeName"] or None) for node in fields["selectedNodes"])
    return Job(
        pool=pool,
        ranks=ranks,
        command=fields["cmd"],
        image=profile.image or image_of(fields["imageName"], settings.pools[pool], catalog),
        name_prefix=_name_prefix(fields["resourceType"]),
        launch=profile.launch,
        entry=profile.entry,
        worker_entry=profile.worker_entry,
        init=_init(profile, key, fields, ranks),
        pod=overlay_for(profile, key, fields["continuousModelUrl"]),
        mount_path=profile.mount_path,
        stop_grace=settings.limits.stop_grace,
        start_timeout=profile.start_timeout or settings.limits.start_timeout,
        time_limit=settings.limits.time_limit or settings.limits.longest_time_limit,
        team=next(iter(settings.teams_of(key.user)), None),
        closed_gpu_types=catalog.closed_gpu_types(),
    )


def _matches(profile: Profile, fields: Mapping[str, Any]) -> bool:
    return profile.match is not None and all(fields[name] in wanted for name, wanted in profile.match.items())


def profile_of(name: str | None, key: SessionKey, settings: Settings) -> Profile:
    if name is None:
        return _BUILT_IN
    check_known("profile", name, settings.profiles)
    profile = settings.profiles[name]
    if profile.users is not None and key.user not in profile.users:
        raise Forbidden(f"the profile {name} serves this request, and user {key.user} may not use it")
    return profile


def _check_passable(what: str, text: str) -> None:
    try:
        passable(text)
    except ValueError as error:
        raise Refused(f"{what} {error}") from None


def check_ranks(count: int, limits: LimitSettings) -> None:
    if count > limits.ranks:
        raise Refused(f"the run has {count} ranks, but limits.ranks is {limits.ranks}")


def image_of(name: str, pool: object, catalog: Catalog) -> str | None:
    if not name or not isinstance(pool, KubernetesPoolSettings):
        return None
    if listed := catalog.image(name):
        return listed
    if len(name) > 512 or not _IMAGE.fullmatch(name):
        raise Refused(f"{name[:100]!r} is not the name of an image")
    whole = f"{pool.registry.rstrip('/')}/{name}" if pool.registry else name
    return catalog.image(whole) or whole


def _name_prefix(resource_type: str) -> str:
    if not _NAME_PREFIX.fullmatch(resource_type.lower()):
        raise Refused(
            f"resourceType {resource_type[:100]!r} cannot begin a pod's name:"
            " use up to 32 letters, digits and dashes"
        )
    return resource_type.lower()


def _init(
    profile: Profile, key: SessionKey, fields: Mapping[str, Any], ranks: tuple[RankRequest, ...]
) -> Init | None:
    if not profile.init:
        return None
    values = {
        **{name: str(value) for name, value in fields.items()},
        **dict.fromkeys(["uid", "user"], key.user),
        **dict.fromkeys(["tid", "task"], key.task),
        "selectedNodes": json.dumps(fields["selectedNodes"]),
        "nodes": str(len(ranks)),
        "mp_size": str(ranks[0].gpus),
    }
    used = {name: value for name, value in values.items() if f"{{{name}}}" in profile.init_argument}
    _check_passable("the init script's argument", render_argument(profile.init_argument, used, ()))
    return Init(profile.init, profile.init_argument, used, profile.init_check)
