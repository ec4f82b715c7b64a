import pytest

from tests.conftest import require
from tests.support.browser import open_page


@pytest.fixture
def page():
    require("chromium")
    with open_page(permissions=["notifications"]) as page:
        yield page
