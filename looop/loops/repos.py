"""What a loop reads from git: files of the base commit, and the diff that a maker really made."""

from pathlib import Path

from looop.model.loop_runs import Run
from looop.model.rounds import Diff
from looop.model.settings import Settings
from looop.model.text import one_line
from looop.repos.commit_files import CommitFiles
from looop.repos.source import Source
from looop.store.profile import Profile
from looop.tasks import diffs


class Tree(CommitFiles):
    """The files of one commit of a repo."""

    def __init__(self, source: Source, ref: str) -> None:
        super().__init__(source.git, source.git.commit(ref))
        self.source = source

    @classmethod
    def of(cls, profile: Profile, settings: Settings, name: str, ref: str | None = None) -> "Tree":
        """By default, the tip of the repo's branch."""
        source, branch = Source.with_its_branch(profile, settings, name)
        return cls(source, ref or branch.tip)

    @classmethod
    def at_base(cls, profile: Profile, run: Run) -> "Tree":
        return cls(Source.find(profile, Path(run.repo)), run.base)


def measure(profile: Profile, run: Run, result: str) -> Diff:
    """The result becomes one commit on the base, so neither the maker's words nor what it took back reach a branch."""
    git, title = diffs.results_of(profile, run.id), run.loop.spec.goal.description.strip().partition("\n")[0]
    message = f"{one_line(title, 72)}\n\nMade by looop in run {run.id}.\n"
    commit = git("commit-tree", f"{result}^{{tree}}", "-p", run.base, stdin=message)
    git("update-ref", f"refs/heads/looop-round-{len(run.rounds)}", commit)
    return diffs.measure(profile, run.id, run.base, commit)


def patch(profile: Profile, run: Run, commit: str) -> str:
    return diffs.patch(profile, run.id, run.base, commit)
