"""Model files come out whole, and nothing else does."""

import http.client
import io
import tarfile

import pytest

from tests.support.api import S
from tests.support.relay import Relay
from tests.support.waiting import until
from trainhub import Client

FILL = r"""cd "$HUB_MODEL_DIR"; mkdir -p ckpt/empty
seq 100000 > ckpt/weights; : > ckpt/nothing; echo top > top
printf odd > "ckpt/it's a \$(name)
*?#%ü"; ln -s weights ckpt/latest; ln -s "$PWD/top" ckpt/up; ln -s ckpt best
ln -s /etc/passwd ckpt/out; ln -s /etc outside; ln -s .. parent; ln -s absent dangling; mkfifo pipe"""
ODD = "it's a $(name)\n*?#%ü"
WEIGHTS = b"".join(b"%d\n" % n for n in range(1, 100001))


def test_files_folders_ranges_and_links_while_it_runs_and_after(site):
    api = site.serve().api
    api.submit(f"{FILL}; echo filled; {site.gate()}")
    api.stream().until("log", "filled")
    assert [(f.name, f.size, f.is_dir) for f in api.client.files("7/42")] == [
        *[("best", 0, True), ("ckpt", 0, True), ("top", 4, False)]
    ]
    site.open()
    api.until("succeeded")
    site.await_empty()

    def get(path, **headers):
        return api.call("GET", f"{S}/files/{path}", headers=headers)

    whole = get("best/latest")
    assert (whole.body, whole.headers["Content-Security-Policy"]) == (WEIGHTS, "sandbox")
    assert get("ckpt/weights", Range="bytes=70000-70009").body == WEIGHTS[70000:70010]
    assert get("ckpt/weights", **{"Range": "bytes=5-", "If-Range": '"older"'}).body == WEIGHTS
    assert (get("ckpt/nothing").status, get("ckpt/nothing").body) == (200, b"")
    for path in (
        "ckpt/out",
        "outside",
        "outside/passwd",
        "parent",
        "dangling",
        "pipe",
        "absent",
        "%2Fetc/passwd",
    ):
        get(path).problem(404)
    for path in ("../x", "ckpt/%2E%2E/%2E%2E/x", "a%00b"):
        get(path).problem(422)

    archive = get("ckpt?archive=tar")
    with tarfile.open(fileobj=io.BytesIO(archive.body)) as tar:
        held = {m.name: m.linkname or (m.isfile() and tar.extractfile(m).read()) for m in tar}
    assert held == {
        "ckpt": False,
        "ckpt/empty": False,
        "ckpt/latest": "weights",
        "ckpt/nothing": b"",
        f"ckpt/{ODD}": b"odd",
        "ckpt/up": b"top\n",
        "ckpt/weights": WEIGHTS,
    }
    rest = get("ckpt?archive=tar", **{"Range": "bytes=4001-", "If-Range": archive.headers["ETag"]})
    assert (rest.status, rest.body) == (206, archive.body[4001:])
    api.ok("DELETE", S)
    until(lambda: not site.volumes(), "the volume to go")


def test_a_download_resumes_and_starts_again_if_the_file_has_changed(local, api, tmp_path, cleanup):
    api.run(FILL)
    relay = cleanup.enter_context(Relay(api.port, allowance=lambda: 300_000))
    client, saved = Client(relay.url, api.token), tmp_path / "saved"
    client.download("7/42", "ckpt/weights", saved)
    assert saved.read_bytes() == WEIGHTS

    def interrupt(done, size):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.download("7/42", "ckpt/weights", saved, progress=interrupt)
    api.run('seq 5 200000 > "$HUB_MODEL_DIR/ckpt/weights"')
    client.download("7/42", "ckpt/weights", saved)
    assert saved.read_bytes() == b"".join(b"%d\n" % n for n in range(5, 200001))
    assert [path.name for path in tmp_path.glob("saved*")] == ["saved"]


def test_an_archive_resumes_although_a_log_in_it_has_grown(site):
    api = site.serve().api
    api.submit('cd "$HUB_MODEL_DIR"; seq 9000 > weights; while sleep 0.02; do echo step | tee -a log; done')
    api.stream().until("log", "step")
    whole = api.call("GET", f"{S}/files?archive=tar")
    until(lambda: api.call("GET", f"{S}/files?archive=tar").headers["ETag"] != whole.headers["ETag"])
    headers = {"Range": "bytes=1025-", "If-Range": whole.headers["ETag"]}
    assert api.call("GET", f"{S}/files?archive=tar", headers=headers).body == whole.body[1025:]


@pytest.mark.parametrize("rewrite", ["echo new 1<>", "yes | head -c 101M >"])
def test_a_file_that_is_rewritten_meanwhile_does_not_pass_for_whole(local, api, rewrite):
    api.run('truncate -s 100M "$HUB_MODEL_DIR/model"')
    with api.response("GET", f"{S}/files/model") as response:
        api.run(f'{rewrite} "$HUB_MODEL_DIR/model"')
        with pytest.raises(http.client.IncompleteRead):
            response.read()


def test_a_large_model_downloads_with_memory_flat(site):
    """From a pod 2 GB takes a minute, and is left to benchmarks/downloads.py."""
    hub, size = site.serve(), 2 * 10**9 if site.pool["backend"] == "local" else 2 * 10**8
    hub.api.run(f'cd "$HUB_MODEL_DIR"; truncate -s {size - 4} model; echo end >> model')
    hub.api.call("GET", f"{S}/files/model", headers={"Range": "bytes=0-20000000"})
    before, count = hub.peak_memory(), 0
    with hub.api.response("GET", f"{S}/files/model") as response:
        while data := response.read(2**20):
            count, last = count + len(data), data
            assert count == size or data == bytes(len(data))
    assert (count, last[-4:]) == (size, b"end\n")
    assert hub.peak_memory() - before < 16 * 2**20
