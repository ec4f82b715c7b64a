"""What the hub keeps of a pod, and what a pod's status means for its rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hub.k8s.addresses import addresses_in
from hub.k8s.names import HUB_LABEL, NETWORKS_ANNOTATION, RUN_LABEL
from hub.k8s.resources import pod_requests
from hub.model.nodes import Resources
from hub.model.run import Reason
from hub.pool.protocol import Cause, Phase, RankView
from hub.pool.runner import cause_in_note
from hub.settings.overlay import RANK_CONTAINER
from hub.settings.pools import KubernetesPoolSettings

Object = Mapping[str, Any]

DELETED = Cause(Reason.POD_DELETED, "lost its pod, which was deleted")

# The scheduler's view may lag the hub's for a moment after another run's pods have gone.
_UNSCHEDULABLE_PATIENCE = 3.0
_CONFIGURATION_PATIENCE = 10.0


@dataclass(frozen=True, slots=True)
class Pod:
    """Any pod of the cluster. Only this hub's own have a `run_id` and a `view`."""

    uid: str
    node: str | None
    requests: Resources
    finished: bool
    fast_addresses: tuple[str, ...]
    rank_addresses: tuple[str, ...]  # of any hub's rank, unless it shares its node's
    run_id: str | None = None
    view: RankView | None = None
    running: frozenset[str] = frozenset()  # its containers that can serve an exec
    deleting: bool = False


def digest_pod(item: Object, hub_id: str, settings: KubernetesPoolSettings) -> Pod:
    metadata, spec, status = item["metadata"], item["spec"], item.get("status", {})
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    is_rank = HUB_LABEL in labels and not spec.get("hostNetwork")
    own = labels.get(HUB_LABEL) == hub_id and metadata["namespace"] == settings.namespace
    containers = status.get("containerStatuses", ()) if own else ()
    return Pod(
        uid=metadata["uid"],
        node=spec.get("nodeName"),
        requests=pod_requests(spec, settings.gpu_resource),
        finished=status.get("phase") in ("Succeeded", "Failed"),
        fast_addresses=addresses_in(annotations),
        rank_addresses=tuple(entry["ip"] for entry in status.get("podIPs", ())) if is_rank else (),
        run_id=labels.get(RUN_LABEL) if own else None,
        view=_view(item, settings) if own else None,
        running=frozenset(c["name"] for c in containers if "running" in c.get("state", {})),
        deleting="deletionTimestamp" in metadata,
    )


def _view(item: Object, settings: KubernetesPoolSettings) -> RankView:
    status = item.get("status", {})
    address = _address(item, settings)
    states = {c["name"]: c.get("state", {}) for c in status.get("containerStatuses", ())}
    ended = states.get(RANK_CONTAINER, {}).get("terminated")
    code = ended["exitCode"] if ended else None
    if cause := _ended_from_outside(item):
        return RankView(Phase.LOST if cause.reason else Phase.WAITING, address, code, cause)
    if ended:
        return RankView(Phase.EXITED, address, code, _exit_cause(ended))
    if status.get("phase") == "Failed":
        return RankView(Phase.LOST, address, cause=_failed_before_start(status))
    if RANK_CONTAINER in states and not any(_is_waiting(state) for state in states.values()):
        return RankView(Phase.UP, address)
    return RankView(Phase.WAITING, address, cause=_wait_cause(status, settings))


def _is_waiting(state: Object) -> bool:
    return "running" not in state and "terminated" not in state


def _address(item: Object, settings: KubernetesPoolSettings) -> str | None:
    own: str | None = item.get("status", {}).get("podIP")
    if own and settings.network:
        asked = {NETWORKS_ANNOTATION: item["metadata"].get("annotations", {}).get(NETWORKS_ANNOTATION, "")}
        return next(reversed(addresses_in(asked)), own)  # the hub adds its own network last
    return own


def _ended_from_outside(item: Object) -> Cause | None:
    status = item.get("status", {})
    reason, message = status.get("reason", ""), status.get("message", "")
    if reason.startswith("OutOf") or reason in ("UnexpectedAdmissionError", "NodeAffinity"):
        if not status.get("podIP"):
            return Cause(None, f"was turned away by its node: {message}", patience=0)
        return Cause(Reason.EVICTED, f"was dropped by its node: {message}")
    if reason == "Evicted":
        return Cause(Reason.EVICTED, f"was evicted: {message}")
    if "deletionTimestamp" not in item["metadata"] and not reason:
        return None
    for condition in status.get("conditions", ()):
        if condition["type"] == "DisruptionTarget" and condition["status"] == "True":
            node_gone = condition.get("reason") in ("DeletionByTaintManager", "DeletionByPodGC")
            why = condition.get("message") or condition.get("reason")
            return Cause(Reason.NODE_LOST if node_gone else Reason.EVICTED, f"was evicted: {why}")
    if "deletionTimestamp" in item["metadata"]:
        return DELETED
    return Cause(Reason.EVICTED, f"was ended by its node: {message or reason}")


def _exit_cause(ended: Object) -> Cause | None:
    if ended.get("reason") == "OOMKilled" and ended["exitCode"] != 0:
        return Cause(Reason.OUT_OF_MEMORY, "ran out of memory and was killed")
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return Cause(Reason.REJECTED, f"could not be started (its image needs sh): {ended.get('message')}")
    return cause_in_note(ended.get("message", ""))


def _failed_before_start(status: Object) -> Cause:
    for container in status.get("initContainerStatuses", ()):
        if code := container.get("state", {}).get("terminated", {}).get("exitCode"):
            detail = f"has an init container, {container['name']}, which exited with code {code}"
            return Cause(Reason.INIT_FAILED, detail)
    return Cause(Reason.EVICTED, "lost its pod, which failed before it started")


def _wait_cause(status: Object, settings: KubernetesPoolSettings) -> Cause | None:
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition.get("reason") == "Unschedulable":
            message = condition.get("message", "")
            if "volume node affinity" in message or "PersistentVolume's node affinity" in message:
                detail = f"cannot reach its volume from there; name the node that has it: {message}"
                return Cause(Reason.REJECTED, detail, _UNSCHEDULABLE_PATIENCE)
            about_a_claim = "persistentvolumeclaim" in message.lower()  # no other node would do better
            return Cause(
                None, f"cannot be scheduled: {message}", None if about_a_claim else _UNSCHEDULABLE_PATIENCE
            )
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        waiting = container.get("state", {}).get("waiting", {})
        reason, message = waiting.get("reason"), waiting.get("message", "")
        if reason in ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"):
            patience = settings.image_pull_timeout if reason in ("ErrImagePull", "ImagePullBackOff") else 0
            return Cause(
                Reason.IMAGE_PULL, f"cannot pull the image {container['image']}: {message}", patience
            )
        if reason in ("CreateContainerConfigError", "CreateContainerError"):
            return Cause(Reason.REJECTED, f"cannot create its container: {message}", _CONFIGURATION_PATIENCE)
    return None
