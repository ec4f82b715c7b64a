"""Turning a classic request into a job, with the profile that matches it. Pure."""

import json
import re
from collections.abc import Mapping
from typing import Any

from hub.model.errors import Refused
from hub.model.fields import REQUEST_FIELDS, render_argument
from hub.model.job import Init, Job, RankRequest, SessionKey
from hub.sessions.templating import overlay_for
from hub.settings.pools import KubernetesPoolSettings
from hub.settings.profiles import Profile
from hub.settings.root import Settings

# Linux passes at most 128 KiB in one argument. The rest is room for the ranks' addresses.
LONGEST_ARGUMENT = 112 * 1024

_NAME_PREFIX = re.compile(r"([a-z0-9][a-z0-9-]{0,31})?")
_IMAGE = re.compile(r"[A-Za-z0-9][\w.:@-]*(/[A-Za-z0-9][\w.:@-]*)*", re.ASCII)
_BUILT_IN = Profile.model_validate({})


def job_for(key: SessionKey, given: Mapping[str, Any], pool: str, settings: Settings) -> Job:
    """Raises Refused for a request that could never run."""
    fields = {**REQUEST_FIELDS, "selectedNodes": [], **given}
    profile = _profile_for(key, fields, settings.profiles)
    if not profile.entry:
        _check_command(fields["cmd"])
    ranks = _ranks(fields["selectedNodes"], settings.limits.ranks)
    return Job(
        pool=pool,
        ranks=ranks,
        command=fields["cmd"],
        image=profile.image or _image(fields["imageName"], settings.pools[pool]),
        name_prefix=_name_prefix(fields["resourceType"]),
        launch=profile.launch,
        entry=profile.entry,
        worker_entry=profile.worker_entry,
        init=_init(profile, key, fields, ranks),
        pod=overlay_for(profile, key, fields["continuousModelUrl"]),
        mount_path=profile.mount_path,
        stop_grace=settings.limits.stop_grace,
        start_timeout=profile.start_timeout or settings.limits.start_timeout,
    )


def _profile_for(key: SessionKey, fields: Mapping[str, Any], profiles: Mapping[str, Profile]) -> Profile:
    for name, profile in profiles.items():
        if profile.match is not None and all(
            fields[field] in wanted for field, wanted in profile.match.items()
        ):
            if profile.users is not None and key.user not in profile.users:
                raise Refused(f"the profile {name} serves this request, and user {key.user} may not use it")
            return profile
    return _BUILT_IN


def _check_command(command: str) -> None:
    if not command.strip():
        raise Refused("cmd is empty, and no profile with an entry of its own matches the request")
    _check_length("cmd", command)


def _check_length(what: str, text: str) -> None:
    if (length := len(text.encode())) > LONGEST_ARGUMENT:
        raise Refused(f"{what} has {length} bytes, but a process can be given at most {LONGEST_ARGUMENT}")


def _ranks(nodes: list[dict[str, Any]], most: int) -> tuple[RankRequest, ...]:
    if not nodes:
        raise Refused("selectedNodes is empty: give one entry for each rank")
    if len(nodes) > most:
        raise Refused(f"selectedNodes has {len(nodes)} entries, but limits.ranks is {most}")
    return tuple(RankRequest(node["gpuNum"], node["nodeName"] or None) for node in nodes)


def _image(name: str, pool: object) -> str | None:
    if not name or not isinstance(pool, KubernetesPoolSettings):
        return None
    if len(name) > 512 or not _IMAGE.fullmatch(name):
        raise Refused(f"imageName {name[:100]!r} is not the name of an image")
    return f"{pool.registry.rstrip('/')}/{name}" if pool.registry else name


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
        "selectedNodes": json.dumps(fields["selectedNodes"]),
        "uid": key.user,
        "user": key.user,
        "tid": key.task,
        "task": key.task,
        "nodes": str(len(ranks)),
        "mp_size": str(ranks[0].gpus),
    }
    used = {name: value for name, value in values.items() if f"{{{name}}}" in profile.init_argument}
    _check_length("the init script's argument", render_argument(profile.init_argument, used, ()))
    return Init(profile.init, profile.init_argument, used, profile.init_check)
