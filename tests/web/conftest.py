import pytest

from tests.support.browser import Tabs, chromium
from tests.support.landing import Landings


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tabs(loop, browser):
    tabs = Tabs(loop, browser)
    yield tabs
    tabs.close()
    assert tabs.wrongs == []


@pytest.fixture
def main(loop, sandboxed):
    return Landings(loop)
