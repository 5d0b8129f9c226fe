"""A supervisor that is started ahead of its turn uses the wait, and leaves nothing if no turn comes."""

import pytest

from looop.supervisor import launching
from tests.support.loop import is_alive, until
from tests.support.project import FIX, IS_FIXED


@pytest.fixture
def ahead(project, loop):
    """Once it has tried an overlay, with no turn yet."""
    project.make(setup="touch installed", verify=f"test -e installed && {IS_FIXED}")
    loop.cli("repo", "check", "app", code=1)
    probes = loop.folder / "probes"
    project.wrap("bwrap", f'case " $* " in *" /probe "*) echo $PPID >> "{probes}";; esac')
    launching.start_ahead(loop.profile)
    until(lambda: probes.exists() and probes.read_text())
    return probes


@pytest.mark.slow
def test_its_turn_does_not_try_overlays_again(project, ahead):
    found = project.work(FIX)
    assert found.verify == "pass"
    assert ahead.read_text().split() == [str(found.progress.supervisor[0])]


@pytest.mark.slow
def test_with_no_turn_it_ends_and_leaves_nothing(loop, ahead):
    supervisor = ahead.read_text()
    launching._started_ahead.pop(launching.SUPERVISOR).close()
    until(lambda: not is_alive(supervisor))
    assert [path.name for path in loop.profile.repos.iterdir()] == ["app"]
