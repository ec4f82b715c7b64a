import subprocess
import sys

from tests.support.api import S

CONFIG = """
generation.database = "none"
checks.enabled = false
checks.not_a_server_error.enabled = true
checks.response_schema_conformance.enabled = true
[[operations]]
include-path-regex = "/sessions/"
parameters = { "path.user" = "7", "path.task" = "42" }
"""


def test_schemathesis_finds_no_500(local, tmp_path):
    # Made-up commands must never run, so the hub that gets them has a shell only for reading volumes.
    api = local.serve({"workdir": local.shared}).api
    api.run()
    local.hub.kill()
    harmless = tmp_path / "bin"
    harmless.mkdir()
    only_for_volumes = 'case $2 in *is_as_listed*) PATH=/usr/bin:/bin exec sh "$@" ;; esac; exit 1'
    (harmless / "sh").write_text(f"#!/bin/sh\n{only_for_volumes}\n")
    (harmless / "sh").chmod(0o755)
    local.hub.variables["PATH"] = str(harmless)
    api = local.hub.start().api
    assert api.run(f"touch {local.shared}/ran")["state"] == "failed"
    assert not (local.shared / "ran").exists()

    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    # It is not shown the tokens' ids, or it would revoke its own.
    options = ["--seed", "1", "--max-examples", "15"]
    options += ["--phases", "coverage,fuzzing", "--header", f"Authorization: Bearer {api.token}"]
    options += ["--exclude-operation-id", "list_tokens"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/api/v1/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout[-6000:])
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert api.call("GET", S).status in (200, 404)
    assert api.ok("GET", "/cluster")["finished"] > 2
