"""Addresses on a fast second network, asked for through the Multus annotation."""

import json
from collections.abc import Container, Mapping
from contextlib import suppress
from ipaddress import ip_interface
from itertools import islice
from typing import Any

from hub.k8s.names import NETWORKS_ANNOTATION
from hub.settings.pools import FastNetwork

_STATUS_ANNOTATION = "k8s.v1.cni.cncf.io/network-status"


def addresses_in(annotations: Mapping[str, str]) -> tuple[str, ...]:
    """What a pod has asked for or was given. Anyone can write these annotations, so nothing here raises."""
    found = []
    for key in (NETWORKS_ANNOTATION, _STATUS_ANNOTATION):
        for network in _attachments(annotations.get(key, "")):
            given = network.get("ips")
            for address in given if isinstance(given, list) else [given]:
                with suppress(ValueError):
                    found.append(str(ip_interface(str(address)).ip))
    return tuple(found)


def free_addresses(network: FastNetwork, taken: Container[str], count: int) -> list[str]:
    """Up to `count` of them."""
    return list(islice((str(host) for host in network.range.hosts() if str(host) not in taken), count))


def with_attachment(annotation: str, network: FastNetwork, address: str) -> str:
    """The annotation with the fast network added to those that the site's overlay asks for."""
    ours = {
        **_named(network.name),
        "interface": network.interface,
        "ips": [f"{address}/{network.range.prefixlen}"],
    }
    return json.dumps([*_attachments(annotation), ours])


def _attachments(annotation: str) -> list[dict[str, Any]]:
    try:
        parsed = json.loads(annotation)
    except (ValueError, RecursionError):
        return [_named(word.strip()) for word in annotation.split(",") if word.strip()]
    return [entry for entry in (parsed if isinstance(parsed, list) else [parsed]) if isinstance(entry, dict)]


def _named(word: str) -> dict[str, Any]:
    """Multus's short form, [namespace/]name[@interface]."""
    path, _, interface = word.partition("@")
    namespace, _, name = path.rpartition("/")
    parts = {"name": name, "namespace": namespace, "interface": interface}
    return {key: value for key, value in parts.items() if value}
