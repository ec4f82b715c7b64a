import pytest

from tests.conftest import require
from tests.support.browser import open_browser, open_page


@pytest.fixture(scope="module")  # no longer, since Playwright's event loop would be in the way of async tests
def browser():
    require("chromium")
    with open_browser() as started:
        yield started


@pytest.fixture
def page(browser):
    with open_page(browser, permissions=["notifications"]) as page:
        yield page
