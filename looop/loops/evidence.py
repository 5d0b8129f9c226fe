"""Proof that a check can fail: looop's own output of that command, failing on one commit and passing on another."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from looop.model.frozen import frozen
from looop.model.loop_runs import Run
from looop.model.loopspec import Loop
from looop.model.workers import Check, CheckResult
from looop.store import commits, loop_runs
from looop.store.profile import Profile


@frozen
class Evidence:
    """A line of `evidence.jsonl`."""

    ts: float
    repo: str
    commit: str
    expect_exit: int
    result: CheckResult


def checks_of(loop: Loop) -> list[Check]:
    return [Check(each.cmd, True, each.expect_exit, strict=True) for each in loop.spec.verification.deterministic]


class Proofs:
    def __init__(self, profile: Profile, loop: Loop) -> None:
        """Raises BadInput if the evidence is damaged."""
        self._profile, self._repo = profile, loop.binding.repo
        self._path: Path = loop_runs.folder_of(profile, loop.name) / "evidence.jsonl"
        self._commits: dict[tuple[str, int, bool], set[str]] = {}
        for row in loop_runs.rows(Evidence, self._path):
            if row.repo == self._repo:
                self._commits.setdefault((row.result.cmd, row.expect_exit, row.result.passed), set()).add(row.commit)

    def seen(self, check: Check, *, passing: bool) -> set[str]:
        return self._commits.setdefault((check.cmd, check.expect_exit, passing), set())

    def is_proven(self, check: Check) -> bool:
        """Failing and passing on one and the same commit shows only that it is flaky."""
        return bool(self.seen(check, passing=True) and self.seen(check, passing=False) - self.seen(check, passing=True))

    def adding_those_of(self, run: Run) -> list[commits.Change]:
        changes = self.adding(run.checks, run.baseline, run.base, passing=False) if run.baseline else []
        for each in run.rounds:
            if each.diff and each.checks and not each.doubts:
                changes += self.adding(run.checks, each.checks, each.diff.commit, passing=True)
        return changes

    def adding(
        self, checks: Sequence[Check], results: Iterable[CheckResult], commit: str, *, passing: bool
    ) -> list[commits.Change]:
        """Keeps those results that went as `commit` was meant to make them. One that could not run shows nothing."""
        changes = []
        for check, result in zip(checks, results, strict=True):
            if result.ran and result.passed == passing and commit not in self.seen(check, passing=passing):
                self.seen(check, passing=passing).add(commit)
                row = Evidence(self._profile.clock(), self._repo, commit, check.expect_exit, result)
                changes.append(loop_runs.appending(self._path, row))
        return changes
