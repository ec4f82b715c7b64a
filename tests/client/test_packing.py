import io
import os
import subprocess
import tarfile

import pytest

from hub.client.packing import pack
from trainhub import ClientError


def names_in(folder):
    with tarfile.open(fileobj=io.BytesIO(pack(folder, 2**20))) as tar:
        return {member.name for member in tar if not member.isdir()}


@pytest.mark.needs("git")
def test_it_leaves_out_what_git_does(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    rules = {
        ".gitignore": "*.log\n!keep.log\n/exp/top\nbuild/\ndata/*\n!data/README\n\\\n",
        "exp/sub/.gitignore": "!*.log\n*.pt\n",
        ".git/info/exclude": "mine\n",
    }
    plain = ["a.py", "a.log", "keep.log", "top", "m.pt", "build/x", "mine"]
    plain += ["sub/top", "sub/b.log", "sub/m.pt", "sub/build"]
    for name, text in {
        **rules,
        **{f"exp/{name}": "" for name in plain},
        "data/README": "",
        "data/x": "",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "exp/link").symlink_to("/etc")
    for folder in (tmp_path, tmp_path / "exp"):
        listing = subprocess.check_output(
            ["git", "ls-files", "-o", "--exclude-standard"], cwd=folder, text=True
        )
        assert names_in(folder) == set(listing.splitlines())


def test_a_hubs_state_stays_behind_and_too_much_is_named(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/admin.token").touch()
    (tmp_path / "train.py").touch()
    assert names_in(tmp_path) == {"train.py"}
    (tmp_path / "weights.pt").write_bytes(os.urandom(2**21))
    with pytest.raises(ClientError, match=r"1Mi.*weights.pt \(2Mi\)"):
        pack(tmp_path, 2**20)
