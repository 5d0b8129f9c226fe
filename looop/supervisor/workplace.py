"""Where a turn's agent works and its checks run: checkouts of a repo, or just the worker's own folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from looop.host import files
from looop.host.bubblewrap import Mount
from looop.model.text import some_of
from looop.model.workers import Check, Doubt
from looop.repos.checkout import Checkout, is_whole, move_checkout
from looop.repos.environments import Environments
from looop.repos.publishing import publish, require_publishable
from looop.repos.repo import Repo
from looop.repos.shell import View
from looop.repos.verdicts import Checked, run_checks
from looop.repos.workspace import Workspace
from looop.supervisor.turn import Turn


class Workplace(Protocol):
    def prepare(self) -> None:
        """Does nothing if an earlier turn has left it ready."""

    def view(self) -> AbstractContextManager[View]: ...

    def save(self) -> bool:
        """Returns whether all the work is now also somewhere else."""

    def publish(self) -> None: ...

    def check_before(self, checks: Sequence[Check]) -> Checked: ...

    def check_after(self, checks: Sequence[Check]) -> Checked: ...


def workplace_of(turn: Turn) -> Workplace:
    return InRepo(turn, Path(turn.job.repo)) if turn.job.repo else InFolder(turn)


class InFolder:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._folder = turn, turn.folder

    def prepare(self) -> None:
        files.make_folder(self._folder.work)

    @contextmanager
    def view(self) -> Iterator[View]:
        yield _view_of(self._folder.work)

    def save(self) -> bool:
        return not os.listdir(self._folder.work)

    def publish(self) -> None:
        """Its reports are all that it delivers."""

    def check_before(self, checks: Sequence[Check]) -> Checked:
        files.make_folder(self._folder.check)
        return self._check(checks, self._folder.check)

    def check_after(self, checks: Sequence[Check]) -> Checked:
        return self._check(checks, self._folder.work)

    def _check(self, checks: Sequence[Check], folder: Path) -> Checked:
        return run_checks(checks, lambda check: self._turn.shell.run(check, _view_of(folder)))


def _view_of(folder: Path) -> View:
    return View(folder, [Mount("write", folder)])


class InRepo:
    """The code that saves and checks is loaded only when it is needed, so that the agent starts sooner."""

    def __init__(self, turn: Turn, path: Path) -> None:
        job, folder = turn.job, turn.folder
        self._turn, self._branch = turn, job.branch or "work"
        self._repo = repo = Repo(turn.profile, job.repo_settings, path, folder.git, job.base or turn.progress.base)
        for commit in filter(None, (job.start, job.commit)):
            repo.take_in(commit)
        environments = Environments(repo, turn.shell, folder.environments, lends_credentials=job.approved)
        self._work = Workspace(Checkout(repo, folder.work), turn.shell, environments)
        self._check = Workspace(Checkout(repo, folder.check), turn.shell, environments)

    def prepare(self) -> None:
        turn, repo, checkout = self._turn, self._repo, self._work.checkout
        if turn.job.branch:
            require_publishable(repo.source, turn.job.branch)
        if is_whole(checkout.root):
            return
        turn.begin("making its checkout")
        if turn.folder.check.exists():
            move_checkout(turn.folder.check, checkout.root)
        self._work.prepare_for_work(turn.job.start or turn.progress.commit or repo.base, self._branch)
        turn.report(base=repo.base)
        checkout.mark_ready()

    def view(self) -> AbstractContextManager[View]:
        return self._work.view()

    def save(self) -> bool:
        from looop.repos.changes import Changes
        from looop.repos.results import save

        turn, checkout = self._turn, self._work.checkout
        turn.begin("saving its work")
        result = save(checkout, turn.job.title)
        has_changes = result.commit != self._repo.base
        doubts = [*result.doubts, *Changes(self._repo, result.commit).doubts()]
        if has_changes and not turn.job.checks and turn.job.branch:
            doubts.append(Doubt("unchecked", "there is no check"))
        remarks = [] if has_changes else ["no changes"]
        remarks += [f"work stayed in {checkout.root}"] if result.held_back else []
        if result.left_out:
            turn.log(f"[looop] left out, as git ignores it or it is no source: {some_of(result.left_out, 20)}")
        turn.report(commit=result.commit if has_changes else None, doubts=doubts, remarks=remarks)
        return not result.held_back

    def publish(self) -> None:
        publish_result(self._turn, self._repo)
        folder = self._turn.folder
        if self._turn.progress.saved and folder.work.exists():
            move_checkout(folder.work, folder.check)  # Cleaning it for a check is quicker than making another.

    def check_before(self, checks: Sequence[Check]) -> Checked:
        from looop.repos.checks import check_commit

        return check_commit(self._check, checks, self._repo.base, self._branch)

    def check_after(self, checks: Sequence[Check]) -> Checked:
        from looop.repos.checks import check_result

        return check_result(self._check, checks, self._turn.progress.commit or self._repo.base, self._branch)


def publish_result(turn: Turn, repo: Repo) -> None:
    progress = turn.progress
    if turn.job.branch and progress.commit and not progress.published:
        published = publish(repo.source, repo.results, progress.commit, turn.job.branch)
        remarks = [*progress.remarks, *filter(None, [published.remark])]
        turn.report(branch=published.branch, published=True, remarks=remarks)
