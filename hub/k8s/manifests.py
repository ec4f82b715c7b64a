"""The pod, claim and network policy of a run. Pure."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hub.k8s import names
from hub.k8s.addresses import with_attachment
from hub.k8s.merging import merged
from hub.k8s.mounts import mounts_of
from hub.k8s.nodes import required_terms
from hub.k8s.scripts import LOG_KEEPER, RUNNER_TEXT
from hub.model.errors import Refused
from hub.model.job import Job
from hub.model.run import Run
from hub.model.units import parse_quantity
from hub.pool.runner import runner_arguments
from hub.settings.overlay import LOG_CONTAINER, RANK_CONTAINER
from hub.settings.pools import KubernetesPoolSettings

Json = dict[str, Any]

# How long the log container of a pod that someone else deletes stays for the hub, beyond the job's grace.
DRAIN_SECONDS = 30
_SAFE_NODE_GRACE = 240  # Kubernetes itself evicts from a silent node after 300 s
_READERS_LONGEST_LIFE = 86400  # in case its hub never comes back
_UNPRIVILEGED_ID = 1000
_NO_GPUS = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}  # else CUDA images see all of the node's
_READERS_OWN = (
    *("restartPolicy", "automountServiceAccountToken", "enableServiceLinks", "securityContext"),
    *("imagePullSecrets", "tolerations", "nodeSelector"),
)
_RANK_MOUNT = {"name": "trainhub", "mountPath": names.RANK_FOLDER}


@dataclass(frozen=True, slots=True)
class Manifests:
    hub_id: str
    pool: str
    settings: KubernetesPoolSettings

    @property
    def has_claims(self) -> bool:
        return parse_quantity(self.settings.volume_size) > 0

    def cache_name(self, user: str) -> str | None:
        return names.cache_name(self.hub_id, user) if self.settings.cache_size else None

    def mount_path(self, job: Job) -> str:
        return job.mount_path or self.settings.mount_path

    def draft(self, job: Job, rank: int, session_id: str = "", user: str = "") -> Json:
        """A rank's pod with the overlays applied: all that is known before it has a run and a node."""
        job, gpus = job.of(rank), job.ranks[rank].gpus
        mounts = list(mounts_of(job, self.cache_name(user)))
        model = (
            {"persistentVolumeClaim": {"claimName": names.claim_name(session_id)}}
            if self.has_claims
            else {"emptyDir": {}}
        )
        spec: Json = {
            "enableServiceLinks": False,
            "containers": [
                self._rank_container(job, rank, [each.mount for each in mounts]),
                self._log_container(job),
            ],
            "volumes": [
                {"name": "trainhub", "emptyDir": {}},
                {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": job.shm or self.settings.shm}},
                {"name": "model", **model},
                *(each.volume for each in mounts),
            ],
        }
        if gpus:
            spec["tolerations"] = [{"key": self.settings.gpu_resource, "operator": "Exists"}]
        if self.settings.node_grace > _SAFE_NODE_GRACE:
            outlast = {"effect": "NoExecute", "tolerationSeconds": math.ceil(self.settings.node_grace) + 60}
            spec["tolerations"] = spec.get("tolerations", []) + [
                {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", **outlast}
                for taint in ("not-ready", "unreachable")
            ]
        annotations = {
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
            "karpenter.sh/do-not-disrupt": "true",
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"annotations": annotations}, "spec": spec}
        draft = merged(merged(pod, self.settings.pod), dict(job.pod))
        return {**draft, "spec": self._with_rules(draft["spec"], job, gpus)}

    def pod(self, run: Run, rank: int, address: str | None = None, *, restricted: bool = False) -> Json:
        pod = self.draft(run.job, rank, run.session_id, run.key.user)
        annotations = {"trainhub/user": run.key.user, "trainhub/task": run.key.task}
        if address and self.settings.network:
            asked = pod["metadata"]["annotations"].get(names.NETWORKS_ANNOTATION, "")
            annotations[names.NETWORKS_ANNOTATION] = with_attachment(asked, self.settings.network, address)
        labels = {**self._run_labels(run), names.RANK_LABEL: str(rank)}
        metadata = {"name": names.pod_name(run, rank), "labels": labels, "annotations": annotations}
        spec = _on_node(pod["spec"], run.ranks[rank].node)
        return {
            **pod,
            "metadata": merged(pod["metadata"], metadata),
            "spec": _restricted(spec) if restricted else spec,
        }

    def reader(self, run: Run, name: str, *, restricted: bool) -> Json:
        """It reads the volume as the lead would, and has nothing else of the rank's."""
        job = run.job.of(run.job.lead)
        rank = self.draft(job, job.lead, run.session_id, run.key.user)["spec"]
        main = next(each for each in rank["containers"] if each["name"] == RANK_CONTAINER)
        mount = next(each for each in main["volumeMounts"] if each["mountPath"] == self.mount_path(job))
        container = {
            **{key: main[key] for key in ("name", "securityContext", "imagePullPolicy") if key in main},
            "image": self.settings.log_image or self._image(job),
            "command": _shell("trap exit TERM; while :; do sleep 3600 & wait; done"),
            "resources": {
                "requests": {"cpu": "10m", "memory": "32Mi"},
                "limits": {"cpu": "1", "memory": "256Mi"},
            },
            "volumeMounts": [{**mount, "readOnly": True}],
            "env": [_NO_GPUS],
        }
        spec = {
            **{key: rank[key] for key in _READERS_OWN if key in rank},
            "containers": [container],
            "volumes": [volume for volume in rank["volumes"] if volume["name"] == mount["name"]],
            "activeDeadlineSeconds": _READERS_LONGEST_LIFE,
        }
        if self.settings.access_mode == "ReadWriteOnce" and run.ranks:
            spec = _on_node(spec, run.ranks[0].node)
        metadata = {"name": name, "labels": {**self._session_labels(run), names.READER_LABEL: "true"}}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": _restricted(spec) if restricted else spec,
        }

    def claims(self, run: Run) -> list[Json]:
        settings, user, claims = self.settings, run.key.user, []
        if self.has_claims:
            metadata: Json = {
                "name": names.claim_name(run.session_id),
                "labels": self._session_labels(run),
                "annotations": {"trainhub/user": user, "trainhub/task": run.key.task},
            }
            claims.append(
                self._claim(metadata, settings.access_mode, run.job.volume_size or settings.volume_size)
            )
        if settings.cache_size:
            labels = {names.HUB_LABEL: self.hub_id, names.SESSION_LABEL: "cache"}
            metadata = {
                "name": self.cache_name(user),
                "labels": labels,
                "annotations": {"trainhub/user": user},
            }
            claims.append(self._claim(metadata, "ReadWriteMany", settings.cache_size))
        return claims

    def _claim(self, metadata: Json, access_mode: str, size: str) -> Json:
        spec: Json = {"accessModes": [access_mode], "resources": {"requests": {"storage": size}}}
        if self.settings.storage_class is not None:
            spec["storageClassName"] = self.settings.storage_class
        return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}

    def policy(self, run: Run) -> Json:
        own_ranks = {"podSelector": {"matchLabels": {names.HUB_LABEL: self.hub_id, names.RUN_LABEL: run.id}}}
        ingress = [{"from": [own_ranks, *self.settings.hub_peers]}]
        return {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": names.policy_name(run.id), "labels": self._run_labels(run)},
            "spec": {**own_ranks, "policyTypes": ["Ingress"], "ingress": ingress},
        }

    def _session_labels(self, run: Run) -> dict[str, str]:
        return {names.HUB_LABEL: self.hub_id, names.SESSION_LABEL: run.session_id}

    def _run_labels(self, run: Run) -> dict[str, str]:
        return {**self._session_labels(run), names.RUN_LABEL: run.id}

    def _image(self, job: Job) -> str:
        if image := job.image or self.settings.image:
            return image
        raise Refused(f"no image is named: give the run one, or set pools.{self.pool}.image")

    def _rank_container(self, job: Job, rank: int, mounts: list[Json]) -> Json:
        sized = {"cpu": job.cpus or self.settings.cpus, "memory": job.memory or self.settings.memory}
        amounts = {name: amount for name, amount in sized.items() if amount}
        arguments = runner_arguments(job, rank, names.RANK_FOLDER, names.TERMINATION_LOG)
        return {
            "name": RANK_CONTAINER,
            "image": self._image(job),
            "command": _shell(RUNNER_TEXT, *arguments),
            "resources": {"requests": amounts, "limits": amounts},
            "volumeMounts": [
                _RANK_MOUNT,
                {"name": "shm", "mountPath": "/dev/shm"},
                {"name": "model", "mountPath": self.mount_path(job)},
                *mounts,
            ],
        }

    def _log_container(self, job: Job) -> Json:
        return {
            "name": LOG_CONTAINER,
            "image": self.settings.log_image or self._image(job),
            "command": _shell(
                LOG_KEEPER, names.RANK_FOLDER, "mirror" if self.settings.mirror_log else "quiet"
            ),
            "resources": {
                "requests": {"cpu": "10m", "memory": "32Mi", "ephemeral-storage": self.settings.log_storage},
                "limits": {"cpu": "500m", "memory": "128Mi"},
            },
            "volumeMounts": [_RANK_MOUNT],
        }

    def _with_rules(self, spec: Json, job: Job, gpus: int) -> Json:
        """What no overlay may change."""
        limit = {self.settings.gpu_resource: str(gpus)} if gpus else {}
        rank = {"name": RANK_CONTAINER, "terminationMessagePath": names.TERMINATION_LOG}
        grace = math.ceil(job.stop_grace) + DRAIN_SECONDS
        rules = {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": max(grace, spec.get("terminationGracePeriodSeconds", 0)),
            "containers": [{**rank, "resources": {"requests": limit, "limits": limit}}],
        }
        return _each_container(merged(spec, rules), self._blinded)

    def _blinded(self, container: Json) -> Json:
        has_gpus = self.settings.gpu_resource in container.get("resources", {}).get("limits", {})
        return container if has_gpus else dict(merged(container, {"env": [_NO_GPUS]}))


def _each_container(spec: Json, change: Callable[[Json], Json]) -> Json:
    return {
        key: list(map(change, value)) if key in ("containers", "initContainers") else value
        for key, value in spec.items()
    }


def _shell(script: str, *arguments: str) -> list[str]:
    # The kubelet expands $(NAME) and turns $$ into $.
    return ["sh", "-c", script.replace("$", "$$"), "sh", *arguments]


def _on_node(spec: Json, node: str) -> Json:
    """By affinity, because a pod that is given `nodeName` fails for good where it does not fit."""
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"nodeSelectorTerms": [merged(dict(term), here) for term in required_terms(spec) or [{}]]}
    affinity = spec.get("affinity", {})
    by_node = {**affinity.get("nodeAffinity", {}), "requiredDuringSchedulingIgnoredDuringExecution": required}
    return {**spec, "affinity": {**affinity, "nodeAffinity": by_node}}


def _restricted(spec: Json) -> Json:
    """Add what the `restricted` Pod Security level asks for, where the overlay has not spoken."""
    security = {
        "runAsNonRoot": True,
        "runAsUser": _UNPRIVILEGED_ID,
        "runAsGroup": _UNPRIVILEGED_ID,
        "fsGroup": _UNPRIVILEGED_ID,
        "fsGroupChangePolicy": "OnRootMismatch",
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    each: Json = {"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}
    if "runAsUser" not in spec.get("securityContext", {}):
        # The image may not know that user, and libraries look for a name and a home.
        each["env"] = [{"name": "HOME", "value": "/tmp"}, {"name": "USER", "value": "trainhub"}]
    spec = _each_container(spec, lambda container: merged(each, container))
    return {**spec, "securityContext": merged(security, spec.get("securityContext", {}))}
