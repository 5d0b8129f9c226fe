"""A task's change, as a diff."""

from dataclasses import replace

from looop.host.git import Git
from looop.model.tasks import Task
from looop.repos.source import Source
from looop.store.profile import Profile
from looop.store.settings import read_settings
from looop.store.worker_folder import WorkerFolder

MAX_BYTES = 64 * 1024 * 1024


def diff_of(profile: Profile, task: Task) -> str:
    """Without the work of the tasks that it comes after. Empty if it has changed nothing."""
    if not (task.change and task.repo):
        return ""
    folder = WorkerFolder.of(profile, task.id)
    git = Git(folder.git, profile.user_env)
    if not (folder.git.exists() and git.succeeds("cat-file", "-e", task.change[1])):
        git = Source.find(profile, profile.expand(read_settings(profile).repo_named(task.repo).path)).git
    git = replace(git, config=("core.quotePath=false",), max_output_bytes=MAX_BYTES)
    return git.output("diff-tree", "-r", "-p", "-M", *task.change).decode(errors="replace").rstrip("\n")
