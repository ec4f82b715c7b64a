"""The image and the chart, in the test cluster."""

import json
import time

import jwt
import pytest

from tests.support.chart import CHART, helm
from tests.support.cluster import GPU, IMAGE, control_cluster, kubectl
from tests.support.image import build_image
from tests.support.waiting import PATIENCE, until
from trainhub import Client

pytestmark = [pytest.mark.needs("helm"), pytest.mark.needs("buildah")]

JWT_SECRET = "0123456789abcdef" * 2
EXPECTED_WARNINGS = ("unencrypted", "cannot check the storage class", "GiB free")
# It leaves its count in the volume, so that the test learns it by another way than the log.
COUNTING = """n=0
until [ -e /model/enough ]; do n=$((n + 1)); echo "rank $RANK line $n"; sleep 0.02; done
echo $n > /model/count$RANK"""


class Release:
    def __init__(self, namespace):
        self.namespace = namespace
        # With no kube-proxy, the API server's usual address leads nowhere.
        server = kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}")
        host, port = server.removeprefix("https://").split(":")
        self.values = {
            "image": {"repository": "test.local/trainhub", "tag": namespace.name, "pullPolicy": "Never"},
            "secrets": {"variables": "variables", "files": "files"},
            "nodeSelector": {"kubernetes.io/hostname": "node1"},  # the only one that gets the image
            "env": [
                {"name": "KUBERNETES_SERVICE_HOST", "value": host},
                {"name": "KUBERNETES_SERVICE_PORT", "value": port},
            ],
        }
        self.image = f"test.local/trainhub:{namespace.name}"
        self._seen = set()

    def apply(self, **pool):
        settings = {
            "pools": {"gpu": {"image": IMAGE, "gpu_resource": GPU, **pool}},
            "auth": {"key_file": "/etc/trainhub-secrets/key"},
        }
        place = ("trainhub", CHART, "--namespace", self.namespace.name)
        return helm("upgrade", "--install", *place, values={**self.values, "settings": settings})

    def uninstall(self):
        helm("uninstall", "trainhub", "--namespace", self.namespace.name, "--ignore-not-found")

    def next_hub(self):
        """A user's client, once a pod that has not been seen before is ready."""

        def ready():
            for pod in self.namespace.get("pods", "app.kubernetes.io/name=trainhub"):
                containers = pod["status"].get("containerStatuses", ())
                if pod["metadata"]["uid"] not in self._seen and any(each["ready"] for each in containers):
                    return pod
            return None

        pod = until(ready, "a new hub", 2 * PATIENCE)
        self._seen.add(pod["metadata"]["uid"])
        self.pod, self.url = pod["metadata"]["name"], f"http://{pod['status']['podIP']}:8066"
        return Client(self.url, jwt.encode({"sub": "ada", "exp": time.time() + 3600}, JWT_SECRET))

    def inside(self, *command):
        return self.namespace.kubectl("exec", self.pod, "--", *command)

    def complaints(self):
        found = json.loads(self.inside("trainhub", "doctor", "--config", "/etc/trainhub/hub.toml", "--json"))
        details = [each["detail"] for each in found if each["level"] != "ok"]
        return [detail for detail in details if not any(words in detail for words in EXPECTED_WARNINGS)]

    def may(self, *what):
        account = f"--as=system:serviceaccount:{self.namespace.name}:trainhub"
        return self.namespace.kubectl("auth", "can-i", *what, account, check=False).strip() == "yes"

    def show(self):
        print(self.namespace.kubectl("describe", "pods", "-l", "app.kubernetes.io/name=trainhub"))
        print(self.namespace.kubectl("logs", "deploy/trainhub", check=False))


@pytest.fixture
def release(k8s, cleanup, tmp_path):
    namespace, archive = k8s.namespace, tmp_path / "image.tar"
    release = Release(namespace)
    build_image(release.image, archive)
    cleanup.callback(control_cluster, "forget", release.image)
    control_cluster("import", archive, "1")
    archive.unlink()
    kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    secrets = {"variables": f"TRAINHUB_AUTH__JWT_SECRET={JWT_SECRET}", "files": f"key={'ab' * 32}"}
    for name, entry in secrets.items():
        namespace.kubectl("create", "secret", "generic", name, "--from-literal", entry)
    cleanup.callback(release.uninstall)
    cleanup.callback(release.show)
    return release


def await_more_lines(hub):
    for rank in (0, 1):
        size = len(log_of(hub, "count", rank))
        until(lambda: len(log_of(hub, "count", rank)) > size + 100, "more lines")  # noqa: B023


def log_of(hub, task, rank):
    return b"".join(hub.log(task, rank=rank))


def test_a_run_outlives_an_upgrade_and_the_hubs_pod(release, tmp_path):
    """One test, since the image and each start of a hub take a while."""
    namespace = release.namespace
    notes = release.apply()
    hub = release.next_hub()
    hub.submit("count", command=COUNTING, nodes=2, gpus=1)
    assert release.complaints() == []
    assert release.may("list", "pods", "--all-namespaces")
    assert not release.may("get", "secrets")
    for_the_token = next(line for line in notes.splitlines() if "admin.token" in line).split()[1:]
    token = kubectl(*for_the_token)
    until(lambda: hub.get("count").state == "running", "the run")
    await_more_lines(hub)
    ranks = namespace.get("pods", "trainhub/run")
    assert {pod["spec"]["nodeName"] for pod in ranks} == {"node1", "node2"}

    node = {"gpus": 4, "labels": {"accelerator": "test-gpu"}}
    release.apply(all_namespaces=False, fixed_nodes={"node1": node, "node2": node})
    await_more_lines(release.next_hub())
    assert not release.may("list", "pods", "--all-namespaces")
    assert not release.may("list", "nodes")

    namespace.kubectl("delete", "pod", release.pod, "--wait=false")
    hub = release.next_hub()
    await_more_lines(hub)
    assert Client(release.url, token).user == "admin"
    namespace.kubectl("exec", ranks[0]["metadata"]["name"], "-c", "main", "--", "touch", "/model/enough")
    hub.submit("later", command='echo "$RANK of $WORLD_SIZE"', nodes=2, gpus=3)
    assert release.complaints() == []

    ended = hub.wait("count")
    assert (ended.state, ended.run) == ("succeeded", 1)
    for rank in (0, 1):
        hub.download("count", f"count{rank}", tmp_path / f"count{rank}")
        count = int((tmp_path / f"count{rank}").read_text())
        lines = "".join(f"rank {rank} line {n}\n" for n in range(1, count + 1))
        assert log_of(hub, "count", rank) == f"111Start111\n{lines}111Done111\n".encode()
    assert hub.wait("later").state == "succeeded"
    assert b"1 of 2\n" in log_of(hub, "later", 1)
    said = namespace.kubectl("logs", release.pod)
    assert "WARNING" not in said
    assert "Traceback" not in said

    release.uninstall()
    [claim] = namespace.get("persistentvolumeclaims", "app.kubernetes.io/name=trainhub")
    assert "deletionTimestamp" not in claim["metadata"]
