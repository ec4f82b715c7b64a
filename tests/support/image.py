"""The hub's image, built from the Dockerfile with no Docker engine and no registry."""

import hashlib
import json
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cluster import IMAGE
from tests.support.hub import ROOT
from tests.support.needs import KUBECTL

_CACHE = KUBECTL.parents[2]


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def _wheels():
    """Fetched by this machine's pip, since the build knows nothing of its index and certificates."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    constraints = ROOT / "constraints.txt"
    digest = hashlib.sha256(json.dumps([wanted, constraints.read_text()]).encode()).hexdigest()
    folder = _CACHE / f"wheels-{digest[:12]}"
    if not (folder / "complete").exists():
        for_debian = ("--python-version=3.11", "--only-binary=:all:")
        _run(sys.executable, "-m", "pip", "download", *for_debian, "-d", folder, "-c", constraints, *wanted)
        (folder / "complete").touch()
    return folder


def build_image(name, archive):
    """The stand-in for the base is the test cluster's Debian with Python, which borrows this pip."""
    with TemporaryDirectory(dir=_CACHE) as store:
        pip_settings = Path(store, "pip.conf")
        pip_settings.write_text("[global]\nno-index = true\nfind-links = /mnt\n")
        lent = {
            Path(find_spec("pip").origin).parent: "/usr/lib/python3/dist-packages/pip",
            pip_settings: "/etc/pip.conf",
            _wheels(): "/mnt",
        }
        buildah = ("buildah", "--root", f"{store}/root", "--runroot", f"{store}/run")
        _run(*buildah, "pull", f"docker-archive:{_CACHE}/trainer.tar")
        options = [
            *("--isolation=chroot", "--pull-never", f"--build-arg=BASE={IMAGE}"),
            *(f"--volume={here}:{there}:ro" for here, there in lent.items()),
            "--omit-history",  # the stand-in has none, and buildah refuses one that leaves out a layer
        ]
        _run(*buildah, "bud", *options, f"--tag=docker-archive:{archive}:{name}", ROOT)
