"""The check with the base's tests runs beside the result's own, where that disturbs nothing."""

import os
import threading
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest

from looop.model.workers import Check
from looop.repos.checks import check_result
from looop.repos.shell import Stopped
from looop.repos.trying import scratch_workspace, shell_for
from looop.store.settings import read_settings
from tests.support.loop import until

# Each run says which it is, and then waits to be let go.
SUITE = """\
test -e tests/test_new.sh && run=own || run=base
echo "began $run"
until test -s "$SIGNALS/$run"; do sleep 0.02; done
echo "ended $run"
exit "$(cat "$SIGNALS/$run")"
"""


class Checking:
    """A result that adds a test, on a machine that is idle until it is said not to be."""

    def __init__(self, project, monkeypatch):
        self.project, self.signals = project, project.loop.folder / "signals"
        self.signals.mkdir()
        self.grants, self.load, self.memory_percent = {"read": [str(self.signals)]}, 0, 10
        self.heard, self.log, self.is_stopped = [], [], False
        total = psutil.virtual_memory().total
        monkeypatch.setattr(os, "getloadavg", lambda: (self.load,) * 3)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(percent=self.memory_percent, total=total))

        repo = project.make({"run.sh": SUITE}, env={"SIGNALS": str(self.signals)})
        repo.git("switch", "-q", "-c", "result")
        repo.commit({"tests/test_new.sh": "true\n"})
        self._commit = repo.git("rev-parse", "HEAD")
        repo.git("switch", "-q", "main")

    def let_go(self, **codes):
        for run, code in codes.items():
            (self.signals / run).write_text(str(code))

    def run(self, then, once=("began base", "began own")):
        def hear(line):
            self.heard.append(line)
            if sorted(self.heard) == list(once):
                then()

        loop = self.project.loop
        loop.configure(sandbox=self.grants)
        settings = read_settings(loop.profile)
        shell = shell_for(loop.profile, settings)
        shell = replace(shell, on_line=hear, log=self.log.append, should_stop=lambda: self.is_stopped)
        with scratch_workspace(shell, settings.repo_settings("app"), self.project.repo.path) as workspace:
            workspace.checkout.repo.take_in(self._commit)
            return check_result(workspace, [Check("sh run.sh", by_person=True)], self._commit, "work")

    @property
    def leftovers(self):
        return list(self.project.loop.profile.repos.glob("*/scratch/*"))


@pytest.fixture
def checking(project, monkeypatch):
    return Checking(project, monkeypatch)


@pytest.mark.parametrize(("with_the_bases", "doubts"), [(0, []), (1, ["changed-tests"])])
def test_both_run_at_once_and_are_logged_in_turn(checking, with_the_bases, doubts):
    checked = checking.run(lambda: checking.let_go(base=with_the_bases, own=0))

    assert (checked.failed, [doubt.kind for doubt in checked.doubts]) == ([], doubts)
    first_lines = [text.splitlines()[0] for text in checking.log]
    assert first_lines[:4] == ["$ sh run.sh", "began own", "$ sh run.sh", "began base"]
    assert not checking.leftovers


def test_a_result_that_fails_does_not_wait_for_the_other_run(checking):
    checked = checking.run(lambda: checking.let_go(own=1))

    assert [result.ending for result in checked.failed] == ["exit 1"]
    assert "base" not in "".join(checking.log)
    assert not checking.leftovers


def test_a_stop_ends_both(checking):
    with pytest.raises(Stopped):
        checking.run(lambda: setattr(checking, "is_stopped", True))

    assert not checking.leftovers


def test_the_early_run_gives_way_when_memory_gets_short_and_runs_again_in_its_turn(checking):
    def run_short():
        checking.memory_percent = 90
        threading.Thread(target=let_go_once_it_has_given_way).start()

    def let_go_once_it_has_given_way():
        until(lambda: len(checking.leftovers) == 1)
        checking.let_go(own=0, base=0)

    checked = checking.run(run_short)

    assert (checked.failed, checked.doubts) == ([], [])
    assert checking.heard[2:] == ["ended own", "began base", "ended base"]


@pytest.mark.parametrize("cause", ["a granted folder", "a granted host", "busy cores", "little memory"])
def test_they_run_in_turn_if_one_could_disturb_the_other(checking, cause):
    match cause:
        case "a granted folder":
            checking.grants = {"write": [str(checking.signals)]}
        case "a granted host":
            checking.grants["hosts"] = ["localhost:5432"]
        case "busy cores":
            checking.load = os.cpu_count()
        case "little memory":
            checking.memory_percent = 90
    soon = threading.Timer(0.3, checking.let_go, kwargs={"own": 0, "base": 0})

    checking.run(soon.start, once=["began own"])

    assert checking.heard == ["began own", "ended own", "began base", "ended base"]
