"""The demo, in each way that a newcomer may come by it."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.hub import ROOT, clean_environment
from tests.support.site import processes_with
from tests.support.waiting import until
from trainhub import Client


def run(*command, cwd, **variables):
    environment = {**clean_environment(), **variables}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def assert_trained(output):
    losses = [float(loss) for loss in re.findall(r"loss=(\S+)", output)]
    assert losses[-1] < losses[0] / 3
    assert "4 queued, 5 ranks are up, 6 training started, 7 succeeded" in output
    lead, other = (Path(line.strip()).read_text() for line in output.splitlines()[-2:])
    shown = "".join(line[2:] + "\n" for line in output.splitlines()[:-2] if line.startswith("  "))
    assert lead == f"111Start111\n{shown}111Done111\n"
    assert "rank 1 of 2" in other


@pytest.mark.needs("git")
def test_from_a_fresh_clone(tmp_path):
    run("git", "clone", "-q", ROOT, tmp_path / "a clone", cwd=tmp_path)
    assert_trained(run("scripts/demo", "--once", cwd=tmp_path / "a clone", PYTHON=sys.executable).stdout)
    assert run("git", "status", "--porcelain", cwd=tmp_path / "a clone").stdout == ""


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.needs("git"))])
def test_installed_outside_the_checkout(tmp_path, source):
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    # The dependencies are borrowed, since the clone's test has installed them afresh.
    own_packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (own_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip, alone = ("env/bin/python", "-m", "pip"), ("--no-deps", "--no-build-isolation")
    if source == "wheel":
        run(*pip, "wheel", *alone, ROOT, cwd=tmp_path)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(*pip, "install", *alone, "--ignore-installed", package, cwd=tmp_path)

    done = run(tmp_path / "env/bin/trainhub", "demo", "--once", cwd=tmp_path)
    assert_trained(done.stdout)
    assert done.stderr == ""
    assert run("env/bin/python", "-c", "import hub; print(hub.__file__)", cwd=tmp_path).stdout.startswith(
        str(tmp_path)
    )


def test_ctrl_c_leaves_nothing_running(tmp_path):
    command = [sys.executable, "-m", "hub", "demo", "--state", tmp_path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as demo:
        next(line for line in demo.stdout if "loss=" in line)
        os.killpg(demo.pid, signal.SIGINT)
        try:
            # The job's own lines are indented, and one rank may well notice that the other has gone.
            assert not re.search(r"(?m)^Traceback", demo.communicate(timeout=60)[0])
        finally:
            demo.kill()
    assert processes_with(str(tmp_path)) == []


def test_it_stays_up_behind_a_link_and_ends_what_was_started_there(tmp_path):
    command = [sys.executable, "-m", "hub", "demo", "--state", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url, token = next(line for line in demo.stdout if "#token=" in line).strip().split("/#token=")
            client = Client(url, token)
            client.submit("mine", command="sleep 600", size="one-gpu")
            until(lambda: client.get("mine").state == "running")
            demo.send_signal(signal.SIGINT)
            assert demo.wait(60) == 0
        finally:
            demo.kill()
    assert processes_with(str(tmp_path)) == []
