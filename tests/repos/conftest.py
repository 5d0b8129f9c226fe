import pytest

from tests.support.packages import package_index
from tests.support.project import Project


@pytest.fixture
def project(loop, sandboxed):
    return Project(loop)


@pytest.fixture
def index():
    with package_index() as found:
        yield found


@pytest.fixture(params=["overlay", "copy"])
def either_view(request, project):
    """The second is a bubblewrap from before overlays, as on Ubuntu 24.04."""
    if request.param == "copy":
        project.wrap("bwrap", 'case " $* " in *" --overlay-src "*) echo "bwrap: Unknown option" >&2; exit 1;; esac')
    return request.param
