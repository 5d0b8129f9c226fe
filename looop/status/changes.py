"""A task's change: exactly what a person's word on it would land."""

from contextlib import suppress
from dataclasses import replace

from looop.host.git import Git
from looop.model.errors import LooopError
from looop.model.frozen import frozen
from looop.model.tasks import Task
from looop.repos.source import Source
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.tasks.diffs import results_of
from looop.tasks.landing.entering import as_they_would_land

MAX_BYTES = 64 * 1024 * 1024


@frozen
class Change:
    """Without the work of the tasks that it comes after, and with what the person has committed on its branch."""

    profile: Profile
    task: Task
    start: str
    commit: str

    def patch(self) -> str:
        git = replace(self._holder(), config=("core.quotePath=false",), max_output_bytes=MAX_BYTES)
        return git.output("diff-tree", "-r", "-p", "-M", self.start, self.commit).decode(errors="replace").rstrip("\n")

    def _holder(self) -> Git:
        profile = self.profile
        results = results_of(profile, self.task.id)
        if results.folder.exists() and results.succeeds("cat-file", "-e", self.commit):
            return results
        repo = read_settings(profile).repo_named(str(self.task.repo))
        return Source.find(profile, profile.expand(repo.path)).git


def change_of(profile: Profile, task: Task) -> Change | None:
    with suppress(LooopError):  # Its own result can be read even while its repo cannot.
        [task] = as_they_would_land(profile, read_settings(profile), [task])
    return Change(profile, task, *task.change) if task.change and task.repo else None


def diff_of(profile: Profile, task: Task) -> str:
    """Empty if it has changed nothing."""
    change = change_of(profile, task)
    return change.patch() if change else ""
