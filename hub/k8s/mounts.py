"""What a rank has mounted besides its own volume. Pure."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from hub.k8s import names
from hub.model.job import Job, Mount

Json = dict[str, Any]

CODE, DATASETS, BASE_MODEL, CACHE, EVALUATOR = "/code", "/dataset", "/base_model", "/cache", "/evaluator"
# A volume whose name begins so comes from the site's catalog.
FROM_CATALOG = "catalog-"


class Mounted(NamedTuple):
    volume: Json
    mount: Json


def mounts_of(job: Job, cache_claim: str | None) -> Iterator[Mounted]:
    if job.code:
        yield _mounted("code", CODE, {"emptyDir": {}})
    if cache_claim:
        yield _mounted("cache", CACHE, _claim(cache_claim))
    if job.base_session:
        yield _mounted("base-model", BASE_MODEL, _claim(names.claim_name(job.base_session)), readOnly=True)
    sources = [(f"{DATASETS}/{dataset.name}", dataset) for dataset in job.datasets]
    sources += [(EVALUATOR, job.benchmark.evaluator)] if job.benchmark else []
    for number, (path, source) in enumerate(sources):
        yield _from_catalog(number, path, source)


def claims_needed(job: Job) -> dict[str, str]:
    """By name, what each is to the user."""
    needed = {names.claim_name(job.base_session): "the model to continue from"} if job.base_session else {}
    for source in job.catalog_mounts:
        if claim := (source.volume or {}).get("persistentVolumeClaim", {}).get("claimName"):
            needed[claim] = source.name
    return needed


def _from_catalog(number: int, path: str, source: Mount) -> Mounted:
    # Kubernetes names only the volume when it cannot mount one.
    name = f"{FROM_CATALOG}{number}-{re.sub('[^a-z0-9]+', '-', source.name.lower())}"[:63].rstrip("-")
    if source.volume is None:
        return _mounted(name, path, {"hostPath": {"path": source.path, "type": "Directory"}}, readOnly=True)
    inner = {"subPath": source.path} if source.path else {}
    return _mounted(name, path, dict(source.volume), readOnly=True, **inner)


def _claim(name: str) -> Json:
    return {"persistentVolumeClaim": {"claimName": name}}


def _mounted(name: str, path: str, source: Json, **options: object) -> Mounted:
    return Mounted({**source, "name": name}, {"name": name, "mountPath": path, **options})
