import json

from tests.support.cluster import admin_access, kubectl, write_kubeconfig
from tests.support.ftp import PASSWORD
from tests.support.terminal import CommandLine


def complaints(site, code=1):
    """By subject, what is wrong and how to mend it."""
    done = CommandLine(site.hub.folder)("doctor", "--config", site.hub.config, "--json", code=code)
    assert PASSWORD not in done.stdout
    found = {}
    for finding in json.loads(done.stdout):
        if finding["level"] != "ok":
            found[finding["subject"]] = (
                found.get(finding["subject"], "") + f"{finding['detail']} {finding['mend']} "
            )
    return found


def test_settings_ftp_and_the_backend(local, ftp, backend):
    local.configure({"gpus": 0}, ftp={"url": ftp.url})
    assert complaints(local, code=0).keys() <= {"state"}  # which warns of a small disk
    assert (list(ftp.root.rglob("*.*")), backend.raw) == ([], [])

    backend.stop()
    ftp.start(anon_other_write_enable="NO")
    found = complaints(local)
    assert "resume or append" in found["ftp"]
    assert "status.address" in found["backend"]

    ftp.require_tls()
    local.configure(ftp={"url": ftp.url}, server={"host": "0.0.0.0"})
    found = complaints(local)
    assert "ftp.ca_file" in found["ftp"]
    assert "unencrypted" in found["settings"]

    local.configure(server={"prot": 1})
    assert (
        "did you mean 'port'?"
        in CommandLine(local.hub.folder)("doctor", "--config", local.hub.config, code=1).stdout
    )


def test_a_cluster(k8s, tmp_path):
    kubectl("label", "namespace", k8s.namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    k8s.configure({"pod": {}})
    assert "pool main" not in complaints(k8s, code=0)
    assert k8s.ranks() == []

    k8s.configure({"storage_class": "fast", "gpu_resource": "amd.com/gpu"})
    found = complaints(k8s)["pool main"]
    assert all(words in found for words in ("storage_class to one of: shared", "gpu_resource", "hostPath"))
    k8s.configure({"pod": {}, "volume_size": "1Ti"})
    assert "no free ReadWriteMany volume of 1Ti" in complaints(k8s)["pool main"]

    token = k8s.namespace.kubectl("create", "token", "default").strip()
    k8s.configure({"kubeconfig": write_kubeconfig(tmp_path / "weak", admin_access()[0], token)})
    found = complaints(k8s)["pool main"]
    assert all(
        words in found for words in ("get, create pods/exec", "nodes in the whole cluster", "rbac.yaml")
    )
    k8s.configure(
        {"kubeconfig": write_kubeconfig(tmp_path / "down", {"server": "http://127.0.0.1:9"}, "token")}
    )
    assert "cannot reach the API server" in complaints(k8s)["pool main"]
