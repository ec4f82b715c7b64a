import os
from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.backend import Backend
from tests.support.cluster import Namespace, recycle_volumes
from tests.support.ftp import Vsftpd
from tests.support.needs import NEEDS, is_met
from tests.support.site import KubernetesSite, LocalSite

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

NOT_RUN = Counter()


def pytest_addoption(parser):
    parser.addoption(
        "--torch", metavar="DIR", help="run the PyTorch test; DIR is from `pip install --target`"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--torch"):
        opt_in = [item for item in items if "torch_folder" in item.fixturenames]
        config.hook.pytest_deselected(items=opt_in)
        items[:] = [item for item in items if item not in opt_in]
        NOT_RUN["pytorch (opt-in): `pip install --target DIR torch`, then pass --torch=DIR"] += len(opt_in)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        require(marker.args[0])


def pytest_terminal_summary(terminalreporter):
    if +NOT_RUN:
        terminalreporter.section("suites that did not run, and what they need")
        for what, count in (+NOT_RUN).items():
            terminalreporter.line(f"{count:3} x {what}")


def require(name):
    if not is_met(name):
        what = f"{name}: {NEEDS[name][1]}"
        NOT_RUN[what] += 1
        (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def backend(cleanup):
    return cleanup.enter_context(Backend())


@pytest.fixture
def ftp(tmp_path, cleanup):
    require("vsftpd")
    return cleanup.enter_context(Vsftpd(tmp_path / "ftp"))


@pytest.fixture(scope="session")
def cluster():
    require("kubernetes")
    recycle_volumes()


@pytest.fixture
def local(tmp_path, backend, cleanup):
    return cleanup.enter_context(LocalSite(tmp_path, backend))


@pytest.fixture
def k8s(request, tmp_path, backend, cleanup):
    require("kubernetes")
    request.getfixturevalue("cluster")
    return cleanup.enter_context(KubernetesSite(tmp_path, backend, cleanup.enter_context(Namespace())))


@pytest.fixture(params=["local", "k8s"])
def site(request):
    """Two nodes of four GPUs, in each pool."""
    return request.getfixturevalue(request.param)
