"""The test cluster with no hub. It calls the API server itself, since kubectl would slow the baselines."""

import base64
import http.client
import json
import secrets
import ssl
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from benchmarks.compare.viewers import SocketViewer
from benchmarks.compare.wire import PATIENCE, WebSocket, connect
from tests.support.cluster import IMAGE, Namespace, admin_access

Json = dict[str, Any]

_STDOUT = b"\x01"
_COLLECTIONS = {
    "PersistentVolumeClaim": "/api/v1/namespaces/{}/persistentvolumeclaims",
    "NetworkPolicy": "/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies",
    "Pod": "/api/v1/namespaces/{}/pods",
}


class _ExecViewer(SocketViewer):
    def log_in(self, message: bytes) -> bytes:
        return message[1:] if message.startswith(_STDOUT) else b""


class BareCluster:
    def __init__(self, namespace: Namespace, folder: Path) -> None:
        self.namespace, self._folder = namespace, folder
        cluster, token = admin_access()
        address = urlsplit(cluster["server"])
        self._host, self._port = address.hostname, address.port
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._tls = ssl.create_default_context(cadata=authority)
        self._headers = {"Authorization": f"Bearer {token}"}
        self._pods = _COLLECTIONS["Pod"].format(namespace.name)

    def submit(self, command: str, viewers: int = 1) -> list[SocketViewer]:
        """A plain pod with no limits, whose job writes to a file that `tail` follows through exec."""
        name = f"bare-{secrets.token_hex(4)}"
        # On an emptyDir tail is told of writes. On the container's own filesystem it would poll.
        volumes = [{"name": "log", "emptyDir": {}}, {"name": "jobs", "hostPath": {"path": str(self._folder)}}]
        container = {
            "name": "job",
            "image": IMAGE,
            "command": ["sh", "-c", f"exec >/log/out; {command}"],
            "volumeMounts": [
                {"name": "log", "mountPath": "/log"},
                {"name": "jobs", "mountPath": str(self._folder)},
            ],
        }
        spec = {"restartPolicy": "Never", "containers": [container], "volumes": volumes}
        self.create([{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}])
        return [self._tail(name) for _ in range(viewers)]

    def create(self, manifests: Sequence[Json]) -> float:
        """Seconds until the pods among them run. The pods are sent together, after the rest."""
        pods = [each for each in manifests if each["kind"] == "Pod"]
        waiting = {pod["metadata"]["name"] for pod in pods}
        with ExitStack() as stack, ThreadPoolExecutor(len(pods)) as threads:
            watch, *senders = (stack.enter_context(closing(self._connection())) for _ in range(len(pods) + 1))
            watch.request("GET", f"{self._pods}?watch=1", headers=self._headers)
            events, began = watch.getresponse(), time.perf_counter()
            for manifest in manifests:
                if manifest not in pods:
                    self._post(senders[0], manifest)
            list(threads.map(self._post, senders, pods))
            while waiting:
                pod = json.loads(events.readline())["object"]
                if pod["status"]["phase"] == "Running":
                    waiting.discard(pod["metadata"]["name"])
            return time.perf_counter() - began

    def _connection(self) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection(self._host, self._port, timeout=PATIENCE, context=self._tls)
        connection.connect()
        return connection

    def _post(self, connection: http.client.HTTPSConnection, manifest: Json) -> None:
        path = _COLLECTIONS[manifest["kind"]].format(self.namespace.name)
        headers = {**self._headers, "Content-Type": "application/json"}
        connection.request("POST", path, json.dumps(manifest), headers)
        response = connection.getresponse()
        body = response.read()
        if response.status != 201:
            raise RuntimeError(f"the cluster refused a {manifest['kind']}: {body!r}")

    def _tail(self, pod: str) -> SocketViewer:
        words = "tail", "-c", "+1", "-F", "/log/out"
        query = urlencode([("stdout", "1"), *(("command", word) for word in words)])
        connection = self._tls.wrap_socket(connect(self._port, self._host), server_hostname=self._host)
        headers = {**self._headers, "Sec-WebSocket-Protocol": "v4.channel.k8s.io"}
        return _ExecViewer(WebSocket(connection, f"{self._pods}/{pod}/exec?{query}", headers))


def manifests_of(namespace: Namespace, session: str) -> list[Json]:
    """What the hub created for the session with that label, less what the cluster has filled in since."""
    found = namespace.get(",".join(path.rpartition("/")[2] for path in _COLLECTIONS.values()), session)
    return [_as_written(each) for each in found]


def _as_written(live: Json) -> Json:
    metadata = live["metadata"]
    notes = {
        name: text for name, text in metadata.get("annotations", {}).items() if not name.startswith("pv.")
    }
    return {
        "apiVersion": live["apiVersion"],
        "kind": live["kind"],
        "metadata": {"name": metadata["name"], "labels": metadata["labels"], "annotations": notes},
        "spec": {key: value for key, value in live["spec"].items() if key not in ("nodeName", "volumeName")},
    }
