import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.support.hub import ROOT, Hub, clean_environment


def complaint(hub):
    before = len(hub.output)
    assert hub.spawn().wait(60) == 2
    (line,) = hub.output[before:].splitlines()
    return line


def test_health_and_readiness(local):
    hub = local.serve()
    assert hub.get("/healthz") == hub.get("/readyz") == (200, {"status": "ok"})
    assert hub.get("/docs")[0] == 404


def test_a_bad_settings_file_gets_one_line_that_names_the_key(local):
    local.configure(server={"prot": 1})
    assert complaint(local.hub).endswith("hub.toml: server.prot: unknown key; did you mean 'port'?")
    local.configure(pools={"gpu": {"backend": "kubernetes", "kubeconfig": "/no/such"}})
    assert complaint(local.hub) == "trainhub: pools.gpu.kubeconfig: there is no file /no/such"
    local.configure(ftp={"url": "ftpes://127.0.0.1", "ca_file": local.hub.config})
    assert "ftp.ca_file" in complaint(local.hub)


def test_a_port_that_is_taken(local):
    local.configure()
    with socket.create_server(("127.0.0.1", local.hub.port)):
        assert complaint(local.hub).endswith(
            f"cannot listen on 127.0.0.1:{local.hub.port}: Address already in use"
        )


def test_two_hubs_cannot_open_one_state_folder(local, tmp_path):
    first = local.serve()
    with Hub(tmp_path / "second") as second:
        second.config, second.variables["TRAINHUB_SERVER__STATE"] = first.config, str(first.state)
        assert "another hub is using the state folder" in complaint(second)


def test_a_state_folder_of_a_later_release_is_refused(local):
    local.serve().kill()
    with closing(sqlite3.connect(local.hub.state / "hub.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert "it has format 99" in complaint(local.hub)


def test_a_pool_with_unfinished_runs_cannot_be_dropped(local):
    local.serve().join().start("sleep 600").until(12)
    local.hub.kill()
    local.configure(pools={"renamed": {}})
    assert "pools.main: run 1 of 7/42 is still in this pool" in complaint(local.hub)


def test_a_local_hub_imports_nothing_heavy_that_it_does_not_need():
    check = "import sys, hub.cli.serving, hub.local.pool;"
    check += "sys.exit(bool({'kubernetes', 'aiohttp', 'cryptography'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_example_console(local):
    hub = local.serve(classic={})
    token = (hub.state / "admin.token").read_text().strip()
    command = [
        sys.executable,
        ROOT / "examples/console.py",
        "--url",
        hub.url,
        "--token",
        token,
        "--gpus",
        "4,4",
    ]
    done = subprocess.run(
        [*command, "echo $WORLD_SIZE; exit 4"], capture_output=True, text=True, env=clean_environment()
    )
    assert (done.returncode, done.stdout) == (1, "2\n")
    assert "exited with code 4" in done.stderr
