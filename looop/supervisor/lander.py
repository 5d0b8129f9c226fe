"""The program that takes one step on a batch: it puts the changes on the tip, and runs the checks once.

It writes only its own folder. The writer acts on what it found, and starts it again for the next step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.git import GitError
from looop.model.errors import LooopError, cause_of
from looop.model.frozen import frozen
from looop.model.landing import Batch, Change, Finding, Trial, next_try
from looop.model.text import some_of
from looop.model.workers import Check, CheckResult, failures_in_words
from looop.repos.checkout import Checkout
from looop.repos.checks import as_failure_of, check_commit
from looop.repos.combining import Combined, combine, conflicts_in_words, merge_commit, own_start
from looop.repos.environments import Environments
from looop.repos.repo import Repo
from looop.repos.setup import SetupFailed
from looop.repos.shell import Stopped
from looop.repos.spare import give_back
from looop.repos.verdicts import Checked
from looop.repos.workspace import Workspace
from looop.store import records
from looop.supervisor.launched import launched
from looop.supervisor.leftovers import remove_caches
from looop.supervisor.turn import Turn, fix_for

CHECKOUT_BRANCH = "looop/landing"


@frozen
class Stack:
    """Changes on the tip, one on the other."""

    top: str
    tree: str
    checks: list[Check]
    commits: dict[str, str]
    """Of each task."""


class Lander:
    def __init__(self, turn: Turn, batch: Batch) -> None:
        self._turn, self._batch = turn, batch
        job = turn.job
        self._repo = Repo(turn.profile, job.repo_settings, Path(str(job.repo)), turn.folder.git, batch.tip)
        self._tip = Stack(batch.tip, self._repo.tree_of(batch.tip), job.checks, {})

    def step(self) -> Trial:
        first = self._batch.changes[0]
        stacks = list(self._stacks(self._batch.changes))
        if not stacks or first.task not in stacks[0].commits:
            return self._why_it_does_not_fit(first)
        match next_try([bool(self._failures(each)) for each in stacks], self._tip_is_red()):
            case "seek-a-mender":
                return self._seek_a_mender(stacks[-1])
            case "blame-the-first":
                failed = self._failures(stacks[0])
                problem = f"`{failed[0].cmd}` fails once it is on {self._repo.branch.name}: {failed[0].ending}"
                return self._blame(first, stacks[0].tree, problem, failures_in_words(failed))
            case count:
                return self._check([self._tip, *stacks][count])

    def _stacks(self, changes: Sequence[Change]) -> Iterator[Stack]:
        """A change that does not fit is left out, with all that come after it. Its turn comes when it is the first."""
        stack = self._tip
        for change in changes:
            if not (stack.commits.keys() >= set(change.after) and self._has(change)):
                continue
            combined = self._combine(stack, change)
            if combined.conflicts or combined.tree == stack.tree:
                continue
            git = replace(self._repo.git, variables=self._batch.identity)
            top = git("commit-tree", combined.tree, "-p", stack.top, stdin=change.message)
            checks = list(dict.fromkeys([*stack.checks, *change.checks]))
            stack = Stack(top, combined.tree, checks, stack.commits | {change.task: top})
            yield stack

    def _combine(self, stack: Stack, change: Change) -> Combined:
        start = own_start(self._repo, self._tip.top, change.start, change.commit)
        return combine(self._repo, stack.top, start, change.commit)

    def _has(self, change: Change) -> bool:
        try:
            for commit in (change.commit, change.start):
                self._repo.take_in(commit)
        except GitError:
            return False
        return True

    def _why_it_does_not_fit(self, change: Change) -> Trial:
        if not self._has(change):
            problem = f"{self._repo.source.top} no longer has its commit {change.commit[:12]}"
            return Trial(self._batch.id, "at-fault", {change.task: ""}, problem=problem)
        combined = self._combine(self._tip, change)
        if not combined.conflicts:
            return Trial(self._batch.id, "already-there", {change.task: self._tip.top})
        problem = f"it conflicts with {self._repo.branch.name} in {some_of(combined.conflicts)}"
        return self._blame(change, combined.tree, problem, conflicts_in_words(combined.account))

    def _blame(self, change: Change, tree: str, problem: str, evidence: str) -> Trial:
        """With the commit from which its worker is to go on."""
        commits = {change.task: merge_commit(self._repo, tree, self._tip.top, change.commit)}
        return Trial(self._batch.id, "at-fault", commits, problem=problem, evidence=evidence)

    def _seek_a_mender(self, whole: Stack) -> Trial:
        """Each change is tried with only those that it needs, first the ones that were made on this tip."""
        changes = sorted(self._batch.changes, key=lambda change: change.start != self._tip.top)
        alone = (stack for change in changes for stack in self._stacks(self._with_its_forerunners(change)))
        if untried := next((stack for stack in alone if not self._failures(stack)), None):
            return self._check(untried)
        if not self._failures(whole):
            return self._check(whole)
        failed = self._failures(self._tip)[0]
        branch, repo = self._repo.branch.name, self._repo.settings.name
        problem = f"`{failed.cmd}` fails on {branch} itself ({failed.ending}), and no waiting task mends that"
        fix = f"mend {branch}, or land a task that does; `looop repo check {repo}` shows the failure"
        return Trial(self._batch.id, "red-tip", problem=problem, fix=fix)

    def _with_its_forerunners(self, last: Change) -> list[Change]:
        needed = {last.task}
        for change in reversed(self._batch.changes):
            if change.task in needed:
                needed.update(change.after)
        return [change for change in self._batch.changes if change.task in needed]

    def _known(self, stack: Stack) -> list[CheckResult]:
        commands = {check.cmd for check in stack.checks}
        findings = (each for each in self._batch.findings if each.tree == stack.tree)
        latest = {result.cmd: result for each in findings for result in each.results}
        return [result for cmd, result in latest.items() if cmd in commands]

    def _failures(self, stack: Stack) -> list[CheckResult]:
        return [result for result in self._known(stack) if not result.passed]

    def _tip_is_red(self) -> bool | None:
        if self._tip.checks and not self._known(self._tip):
            return None
        return bool(self._failures(self._tip))

    def _check(self, stack: Stack) -> Trial:
        names = some_of(list(stack.commits), 10) or "no task"
        self._turn.begin(f"checking {self._repo.branch.name} with {names}, at {stack.top[:12]}")
        checked = self._run_checks(stack)
        finding = Finding(stack.tree, checked.results)
        if checked.failed or not stack.commits:
            return Trial(self._batch.id, "narrowed", stack.commits, finding)
        return Trial(self._batch.id, "green", stack.commits, finding, is_flaky=bool(checked.doubts))

    def _run_checks(self, stack: Stack) -> Checked:
        turn, repo = self._turn, self._repo
        is_approved = all(change.approved for change in self._batch.changes if change.task in stack.commits)
        environments = Environments(repo, turn.shell, turn.folder.environments, lends_credentials=is_approved)
        workspace = Workspace(Checkout(repo, turn.folder.check), turn.shell, environments)
        try:
            return check_commit(workspace, stack.checks, stack.top, CHECKOUT_BRANCH)
        except SetupFailed as failure:
            if failure.is_of_the_repo:
                raise
            return Checked([as_failure_of(stack.checks[0], "setup", failure.result)])


def _trial_of(turn: Turn, batch: Batch) -> Trial:
    try:
        return Lander(turn, batch).step()
    except Stopped:
        return Trial(batch.id, "stopped")
    except (LooopError, OSError) as error:
        return Trial(batch.id, "trouble", problem=cause_of(error), fix=fix_for(error))


def main() -> None:
    with launched(needs_allowance=False) as turn:
        turn.stop_on_signals()
        batch = records.load(Batch, turn.folder.order)
        assert batch is not None
        trial = _trial_of(turn, batch)
        give_back(turn.repo_folder, turn.folder.check)
        remove_caches(turn.folder)
        files.write(turn.folder.answer, records.dump(trial))


if __name__ == "__main__":
    main()
