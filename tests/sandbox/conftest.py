import pytest

from tests.support.project import Project


@pytest.fixture
def project(loop, sandboxed):
    return Project(loop)
