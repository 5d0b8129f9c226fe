"""Running checks on a commit of the person's, with no worker: for `repo check`, `loop check` and sensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from looop.model.settings import Settings
from looop.model.workers import RepoSettings
from looop.repos.checkout import Checkout
from looop.repos.environments import Environments
from looop.repos.folder import RepoFolder
from looop.repos.repo import Repo
from looop.repos.shell import Shell
from looop.repos.spare import give_back
from looop.repos.workspace import Workspace
from looop.sandbox.grants import grants, sandbox_works
from looop.sandbox.kinds import open_sandbox
from looop.store.profile import Profile


def shell_for(profile: Profile, settings: Settings) -> Shell:
    sandbox = open_sandbox(profile, grants(profile, settings), confined=sandbox_works(profile))
    return Shell(profile, sandbox, settings.worker_timeout)


@contextmanager
def scratch_workspace(shell: Shell, settings: RepoSettings, path: Path) -> Iterator[Workspace]:
    with RepoFolder.of(shell.profile, settings.name).scratch() as scratch:
        repo = Repo(shell.profile, settings, path, scratch / "results.git")
        environments = Environments(repo, shell, scratch / "environments", lends_credentials=False)
        checkout = Checkout(repo, scratch / "checkout")
        yield Workspace(checkout, shell, environments)
        give_back(repo.folder, checkout.root)
