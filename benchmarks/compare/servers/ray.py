"""Ray Jobs: a head with default settings, used through its own REST routes and log socket."""

import http.client
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchmarks.compare import processes
from benchmarks.compare.isolation import require_only_loopback
from benchmarks.compare.trials import first_line_time
from benchmarks.compare.viewers import SocketViewer
from benchmarks.compare.wire import PATIENCE, WebSocket, connect
from tests.support.hub import clean_environment
from tests.support.waiting import until

VERSION = "2.61.0"
VENV = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trainhub", f"ray-{VERSION}")
_PORT, _AGENT_PORT = 8265, 8266  # the agent's own default is one that an outgoing connection may take


def install() -> None:
    if not (VENV / "installed").exists():
        print(f"Installing Ray {VERSION} into {VENV} ...", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
        pip = [str(VENV / "bin/python"), "-m", "pip", "install", "--quiet", f"ray[default]=={VERSION}"]
        subprocess.run(pip, check=True, stdout=sys.stderr, env=clean_environment())
        (VENV / "installed").touch()


class _Refused(Exception):
    pass


class RayServer:
    def __init__(self, launcher: int, token: str) -> None:
        self._launcher, self._headers = launcher, {"Authorization": f"Bearer {token}"}

    def pids(self) -> list[int]:
        """Without `ray start` itself, which stays only because of --block. Ask while no job runs."""
        return processes.descendants(self._launcher)

    def submit(self, command: str, viewers: int = 1) -> list[SocketViewer]:
        status, body = self._call("POST", "/api/jobs/", json.dumps({"entrypoint": command}))
        if status != 200:
            raise _Refused(f"Ray refused a job: {status} {body!r}")
        path = f"/api/jobs/{json.loads(body)['submission_id']}/logs/tail"
        return [SocketViewer(WebSocket(connect(_PORT), path, self._headers)) for _ in range(viewers)]

    def runs_a_job(self) -> bool:
        """Its routes answer before its agent does. This first job is slower too, and so is not measured."""
        with suppress(OSError, _Refused):
            return bool(first_line_time(self))
        return False

    def _call(self, method: str, path: str, body: str | None = None) -> tuple[int, bytes]:
        with closing(http.client.HTTPConnection("127.0.0.1", _PORT, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, {**self._headers, "Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()


@contextmanager
def serving() -> Iterator[RayServer]:
    require_only_loopback()  # Ray probes outside addresses as it starts
    token, home = secrets.token_hex(32), Path(tempfile.mkdtemp(prefix=""))  # short, for its sockets' paths
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token,
    }
    options = ["--head", "--block", "--disable-usage-stats", "--node-ip-address=127.0.0.1"]
    options += [f"--dashboard-port={_PORT}", f"--dashboard-agent-listen-port={_AGENT_PORT}"]
    with (home / "out").open("wb") as output:
        launcher = subprocess.Popen(
            [VENV / "bin/ray", "start", *options, f"--temp-dir={home}"],
            env=variables,
            cwd=home,
            stdout=output,
            stderr=output,
        )
    server = RayServer(launcher.pid, token)
    try:
        until(lambda: launcher.poll() is not None or server.runs_a_job(), "Ray")
        if launcher.poll() is not None:
            raise RuntimeError(f"Ray did not start: {(home / 'out').read_text()[-2000:]}")
        yield server
    finally:
        for pid in server.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        launcher.kill()
        launcher.wait()
        shutil.rmtree(home, ignore_errors=True)
