"""What a loop reads from git: files of the base commit, and the diff that a maker really made."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from looop.host.git import Git
from looop.model.loop_runs import Run
from looop.model.rounds import Diff
from looop.model.settings import Settings
from looop.model.text import one_line, printable
from looop.repos.source import Source
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder

MAX_DIFF_CHARS = 100_000
MAX_FILES = 1_000

_NOT_FILES = {"120000": "a symlink", "160000": "a submodule"}
_DIFF = ("diff-tree", "-r", "--no-renames")


class Tree:
    """The files of one commit of a repo."""

    def __init__(self, source: Source, ref: str) -> None:
        self.source, self._git = source, source.git
        self.commit = self._git.commit(ref)

    @classmethod
    def of(cls, profile: Profile, settings: Settings, name: str, ref: str | None = None) -> "Tree":
        """By default, the tip of the repo's branch."""
        repo = settings.repo_named(name)
        source = Source.find(profile, profile.expand(repo.path))
        return cls(source, ref or source.branch(repo.branch).tip)

    @classmethod
    def at_base(cls, profile: Profile, run: Run) -> "Tree":
        return cls(Source.find(profile, Path(run.repo)), run.base)

    @cached_property
    def paths(self) -> list[str]:
        return re.findall(r"100\d+ blob \w+\t([^\0]+)", self._git("ls-tree", "-r", "-z", self.commit))

    def text(self, path: str) -> str:
        return self._git.output("cat-file", "blob", f"{self.commit}:{path}").decode("utf-8-sig", "replace")


def results_of(profile: Profile, run: Run) -> Git:
    """The repository of looop's own that holds what a run's maker left."""
    return Git(WorkerFolder.of(profile, run.id).git, profile.user_env, config=("core.quotePath=false",))


def measure(profile: Profile, run: Run, result: str) -> Diff:
    """The result becomes one commit on the base, so neither the maker's words nor what it took back reach a branch."""
    git = results_of(profile, run)
    tree, title = git("rev-parse", f"{result}^{{tree}}"), run.loop.spec.goal.description.strip().partition("\n")[0]
    commit = git(
        "commit-tree", tree, "-p", run.base, "-m", one_line(title, 72), "-m", f"Made by looop in run {run.id}."
    )
    git("update-ref", f"refs/heads/looop-round-{len(run.rounds)}", commit)
    entries = re.findall(r":(\d+) (\d+) \w+ \w+ \w+\0([^\0]+)", git(*_DIFF, "-z", run.base, commit))
    counts = re.findall(r"([\d-]+)\t([\d-]+)\t([^\0]+)", git(*_DIFF, "-z", "--numstat", run.base, commit))
    opaque = [f"{path} is {_NOT_FILES[mode]}" for *modes, path in entries for mode in set(modes) if mode in _NOT_FILES]
    opaque += [f"{path} is binary" for added, _, path in counts if added == "-"]
    opaque += [f"{path!r} is not a plain name" for *_, path in entries if printable(path) != path]
    text = printable(patch(profile, run, commit))
    if len(text) > MAX_DIFF_CHARS or len(entries) > MAX_FILES:
        opaque.append(f"the diff is past the limit of {MAX_DIFF_CHARS:,} characters or {MAX_FILES:,} files")
    if profile.secrets.mask(added := "\n".join(re.findall(r"(?m)^\+.*", text))) != added:
        opaque.append("it adds what looks like a secret")
    plus, minus = (sum(int(row[side]) for row in counts if row[side] != "-") for side in (0, 1))
    paths = [printable(path) for *_, path in entries[:MAX_FILES]]
    summary = f"{one_line(', '.join(paths), 200)} (+{plus} -{minus})" if paths else "no change"
    return Diff(commit, tree, paths, summary, [printable(each) for each in opaque[:20]])


def patch(profile: Profile, run: Run, commit: str) -> str:
    """Of a very long one, only enough to show that it is."""
    git = replace(results_of(profile, run), max_output_bytes=5 * MAX_DIFF_CHARS)
    return git.run(*_DIFF, "-p", run.base, commit).stdout.decode(errors="replace")
