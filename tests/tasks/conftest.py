import pytest

from tests.support.backlog import Backlog


@pytest.fixture
def queue(loop, sandboxed):
    return Backlog(loop)
