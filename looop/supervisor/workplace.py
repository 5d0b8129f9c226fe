"""Where a turn's agent works and its checks run: checkouts of a repo, or just the worker's own folder."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from looop.host import files
from looop.host.bubblewrap import Mount
from looop.model.errors import RepoTrouble
from looop.model.text import digest, some_of
from looop.model.workers import Check, CheckResult, Doubt
from looop.repos.checkout import Checkout, is_whole, move_checkout
from looop.repos.combining import merge
from looop.repos.environments import Environments
from looop.repos.origin import Origin
from looop.repos.publishing import publish, require_publishable
from looop.repos.repo import Repo
from looop.repos.shell import View
from looop.repos.source import Source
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

    def fails_without_the_work(self, failed: Sequence[CheckResult]) -> bool:
        """Whether the repo's own `verify` is among them, and fails on the base too."""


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
        found = {path: entry.stat(follow_symlinks=False) for path, entry in files.walk(self._folder.work)}
        stamps = sorted((path, each.st_size, each.st_mtime_ns) for path, each in found.items())
        self._turn.report(tree=digest(str(stamps)))
        return not found

    def publish(self) -> None:
        """Its reports are all that it delivers."""

    def check_before(self, checks: Sequence[Check]) -> Checked:
        files.make_folder(self._folder.check)
        return self._check(checks, self._folder.check)

    def check_after(self, checks: Sequence[Check]) -> Checked:
        return self._check(checks, self._folder.work)

    def fails_without_the_work(self, failed: Sequence[CheckResult]) -> bool:
        return False

    def _check(self, checks: Sequence[Check], folder: Path) -> Checked:
        return run_checks(checks, lambda check: self._turn.shell.run(check, _view_of(folder)))


def _view_of(folder: Path) -> View:
    return View(folder, [Mount("write", folder)])


class InRepo:
    """The code that saves and checks is loaded only when it is needed, so that the agent starts sooner."""

    def __init__(self, turn: Turn, path: Path) -> None:
        job, folder = turn.job, turn.folder
        self._turn = turn
        self._branch = job.branch or "work"
        self._conflicts = False
        keeps_its_base = job.outcome and not job.rebases
        base = job.base or (turn.progress.base if keeps_its_base else None)
        if job.repo_settings.of_origin and not base:
            _fetch_the_branch(turn, path)
        self._repo = repo = Repo(turn.profile, job.repo_settings, path, folder.git, base)
        for commit in filter(None, (job.start, job.commit, *job.stacked_on, *job.stacked_on.values())):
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
        if turn.job.stacked_on:
            turn.report(start=self._stacked())
        start = turn.job.start or turn.progress.commit or turn.progress.start or repo.base
        self._work.prepare_for_work(start, self._branch)
        turn.report(base=repo.base)
        checkout.mark_ready()

    def view(self) -> AbstractContextManager[View]:
        return self._work.view()

    def save(self) -> bool:
        from looop.repos.changes import Changes, size_of
        from looop.repos.results import save

        turn, checkout = self._turn, self._work.checkout
        turn.begin("saving its work")
        result = save(checkout, turn.job.title)
        start = turn.progress.start or self._repo.base
        tree, first_tree = self._repo.git("rev-parse", f"{result.commit}^{{tree}}", f"{start}^{{tree}}").split()
        has_changes = tree != first_tree or bool(turn.progress.commit)
        doubts = [*result.doubts, *Changes(self._repo, result.commit).doubts()]
        if has_changes and not turn.job.checks and turn.job.branch:
            doubts.append(Doubt("unchecked", "there is no check"))
        remarks = [] if has_changes else ["no changes"]
        remarks += [f"work stayed in {checkout.root}"] if result.held_back else []
        if result.left_out:
            turn.log(f"[looop] left out, as git ignores it or it is no source: {some_of(result.left_out, 20)}")
        turn.report(commit=result.commit if has_changes else None, doubts=doubts, remarks=remarks)
        turn.report(tree=tree, size=size_of(self._repo, start, result.commit))
        return not result.held_back

    def publish(self) -> None:
        if self._turn.job.rebases:
            self._merge_the_tip()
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

    def fails_without_the_work(self, failed: Sequence[CheckResult]) -> bool:
        from looop.repos.checks import base_is_red

        verify = self._repo.settings.verify
        if not verify or all(result.cmd != verify for result in failed):
            return False
        if self._conflicts or not self._turn.job.confined:
            return False
        self._turn.begin("checking the branch without its work")
        return base_is_red(self._check, verify)

    def _stacked(self) -> str:
        commit = self._repo.base
        for earlier, its_start in self._turn.job.stacked_on.items():
            merged = merge(self._repo, commit, its_start, earlier)
            if not merged:
                problem = f"the result {earlier[:12]}, which it comes after, conflicts with {self._repo.branch.name}"
                raise RepoTrouble(problem, "land that result first, or drop this task")
            commit = merged
        return commit

    def _merge_the_tip(self) -> None:
        """If they conflict, its result stays as it is, and goes back to its worker when its checks fail again."""
        turn, repo = self._turn, self._repo
        if merged := merge(repo, repo.base, str(turn.progress.base), str(turn.progress.commit)):
            turn.report(commit=merged, base=repo.base, start=None, published=False)
        else:
            repo.base, self._conflicts = str(turn.progress.base), True


def _fetch_the_branch(turn: Turn, path: Path) -> None:
    source = Source.find(turn.profile, path)
    turn.begin("fetching from origin")
    Origin(source, turn.repo_folder).fetch(source.branch(turn.job.repo_settings.branch).name)


def publish_result(turn: Turn, repo: Repo) -> None:
    progress = turn.progress
    if turn.job.branch and progress.commit and not progress.published:
        published = publish(repo.source, repo.results, progress.commit, turn.job.branch)
        remarks = [*progress.remarks, *filter(None, [published.remark])]
        turn.report(branch=published.branch, published=True, remarks=remarks)
