"""Listing walks an index. That is counted here in SQLite's steps, and timed in benchmarks/."""

import sqlite3

import pytest

from hub.store import runs, sessions
from hub.store.migrations import migrate
from hub.store.sessions import Filter
from tests.support.samples import KEY, fill_with_sessions

pytestmark = pytest.mark.xdist_group("listing")  # so that only one process fills a database


@pytest.fixture(scope="module")
def db():
    connection = sqlite3.connect(":memory:")
    migrate(connection)
    fill_with_sessions(connection, 20_000)
    yield connection
    connection.close()


def steps(db, work):
    counted = []
    db.set_progress_handler(lambda: counted.append(100), 100)
    work()
    db.set_progress_handler(None, 0)
    return sum(counted)


@pytest.mark.parametrize(
    "wanted",
    [
        Filter(),
        Filter(user="u7"),
        Filter(user="nobody"),
        Filter(state="running"),
        Filter(user="u7", state="failed"),
        Filter(labels=[("sweep", None)]),
        Filter(labels=[("sweep", "s5")]),
        Filter(user="u7", labels=[("sweep", "s5"), ("lr", None)]),
    ],
    ids=str,
)
@pytest.mark.parametrize("before", [None, 1000])
def test_a_page_of_20000_sessions_touches_few_of_them(db, wanted, before):
    assert steps(db, lambda: sessions.page(db, wanted, before, 100)) < 10_000


def test_so_does_finding_one(db):
    assert steps(db, lambda: runs.latest_and_stamp(db, KEY)) < 1000
