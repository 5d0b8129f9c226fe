import pytest

from tests.support.landing import Landings


@pytest.fixture
def main(loop, sandboxed):
    return Landings(loop)
