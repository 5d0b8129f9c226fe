import pytest

from tests.support.pulls import PullRequests


@pytest.fixture
def pr(loop, sandboxed, github):
    return PullRequests(loop, github)
