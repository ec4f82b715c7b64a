"""That the benchmarks can be believed, and still run. Nothing here depends on speed."""

import socket
import subprocess
import sys

import pytest

from benchmarks.compare.checks import READY, BadLog
from benchmarks.compare.isolation import isolated
from benchmarks.compare.jobs import Clock, Flood
from benchmarks.compare.servers import ray
from tests.support.hub import ROOT


@pytest.fixture(params=["flood", "clock"])
def printed(request, tmp_path):
    """A new check, and the four lines and the last one that its job really prints."""
    work = Flood(tmp_path, 4) if request.param == "flood" else Clock(4)
    output = subprocess.run(work.command, shell=True, capture_output=True, check=True).stdout
    return work.check(), output.splitlines(keepends=True)


def test_a_whole_log_passes_in_any_pieces(printed):
    check, lines = printed
    for byte in b"".join([b"a server's own words: echo ready\n", READY, *lines]):
        assert not check.done
        check.feed(bytes([byte]))
    assert check.done


@pytest.mark.parametrize("order", ["0234", "0124", "011234", "012334", "02134"])
def test_a_lost_doubled_or_reordered_line_is_caught(printed, order):
    check, lines = printed
    with pytest.raises(BadLog):
        check.feed(READY + b"".join(lines[int(n)] for n in order))


def test_ray_is_not_started_where_there_is_a_network(monkeypatch):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("it was started"))
    with pytest.raises(RuntimeError, match="only loopback"), ray.serving():
        pass


def test_a_small_measure_runs():
    if subprocess.run(isolated(["true"], loopback_only=True), capture_output=True).returncode:
        pytest.skip("namespaces: run as root, or allow user namespaces")
    command = [sys.executable, "-m", "benchmarks.compare", "latency", "--without-ray"]
    done = subprocess.run([*command, "--scale=0.02", "--repeats=1"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| Print to viewer, local pool, p99 | " in done.stdout
    assert "| raw TCP: " in done.stdout
