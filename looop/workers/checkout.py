"""A worker's private checkout, and the way back to a branch in the user's repo.

git runs in the checkout's own repository only before the worker has. Afterwards that repository is mere data: its refs
are read as text and its objects lent to a repository of ours, so no config, hook or filter of the worker's is obeyed.
"""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.host.git import Git, GitError
from looop.model.errors import BadInput
from looop.workers.turn import Turn

RESULT = "refs/heads/result"
MAX_REFS_BYTES = 8 * 1024 * 1024

# What tools leave behind is no part of the work, even in a repo that does not ignore it.
LITTER = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".venv/", "node_modules/", ".DS_Store")

_COMMIT = r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b"


class Checkout:
    def __init__(self, turn: Turn, repo: Path) -> None:
        self._turn, self._folder = turn, turn.folder
        self._users, self._ours = self._git(repo), self._git(turn.folder.git)

    def _git(self, folder: Path, git_dir: Path | None = None) -> Git:
        return Git(folder, {**self._turn.profile.environ, **self._turn.mark}, git_dir)

    def create(self) -> None:
        """What the user has not committed is left out. The checkout appears whole, or not at all."""
        job, folder = self._turn.job, self._folder
        base = self._users.commit(job.base or "HEAD")
        for leftover in (folder.git, folder.check):
            files.remove_tree(leftover)
        self._git(folder.root).make_bare(folder.git, borrowing_from=self._users.folder)
        self.copy(job.start or base, folder.check)
        self._turn.report(base=base)
        folder.check.rename(folder.work)

    def copy(self, commit: str, target: Path) -> None:
        """A repository of its own that holds `commit`'s history, and no remote, other branch or shared file."""
        self._ours("update-ref", "refs/heads/looop-copy", commit)
        options = "--no-local --single-branch --branch=looop-copy --template= -c transfer.fsckObjects=false"
        self._git(self._folder.root)("clone", "-q", *options.split(), self._folder.git, target)
        self._git(target)("remote", "remove", "origin")
        self._git(target)("branch", "-m", self._turn.job.branch or "work")

    def bring_back(self, *, as_branch: bool) -> str:
        """Commits what the worker left, and makes the branch. Returns a remark, if there is one to make."""
        with tempfile.TemporaryDirectory(dir=self._folder.root) as stage:
            commit, left_out = self._commit(Path(stage))
        changed = commit != self._turn.progress.base
        self._turn.report(commit=commit if changed else None, saved=not left_out)
        if as_branch and changed and self._turn.job.branch:
            self._turn.report(branch=publish(self._users, self._folder.git, commit, self._turn.job.branch))
        remarks = ["" if changed else "no changes", f"{left_out} stayed in {self._folder.work}" if left_out else ""]
        return "; ".join(filter(None, remarks))

    def _commit(self, stage: Path) -> tuple[str, str]:
        """The result, and what else the checkout holds that is not in it."""
        base = str(self._turn.progress.base)
        self._git(self._folder.root).make_bare(stage, borrowing_from=self._folder.git)
        head, tips = self._lend_objects(stage)
        git = self._git(self._folder.work, stage)
        parent = head if head and git.succeeds("merge-base", "--is-ancestor", base, head) else base
        git("read-tree", parent)
        # `git add` would run git inside a nested repository, under that one's config.
        tracked = [entry.partition("\t") for entry in git("ls-files", "-z", "--stage").split("\0")]
        litter = (f"--exclude={name}" for name in LITTER)
        new = git("ls-files", "-z", "--others", "--exclude-standard", *litter).split("\0")
        paths = [path for mode, _, path in tracked if not mode.startswith("160000")]
        gone = [path for path in paths if path and not _is_there(self._folder.work, path)]
        git("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(gone))
        present = {*paths, *(path for path in new if not path.endswith("/"))} - {"", *gone}
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=_listed(sorted(present)))
        commit, tree = parent, git("write-tree")
        if tree != git("rev-parse", f"{parent}^{{tree}}"):
            commit = git("commit-tree", tree, "-p", parent, "-m", self._turn.job.title)
        git("update-ref", RESULT, commit)
        self._ours("fetch", "-q", "--no-tags", stage, f"+{RESULT}:{RESULT}")
        stray = git.run("rev-list", "-n1", "--ignore-missing", *tips, "--not", "--all")
        submodules = [self._folder.work / path for mode, _, path in tracked if mode.startswith("160000")]
        if any(path.endswith("/") for path in new) or any((path / ".git").exists() for path in submodules):
            return commit, "a nested repository"
        return commit, "other commits" if stray.stdout or not stray.ok else ""

    def _lend_objects(self, stage: Path) -> tuple[str | None, list[str]]:
        """Lets `stage` read the worker's objects. Returns the commit that it has checked out, and those of its refs."""
        theirs = self._folder.work / ".git"
        objects = theirs / "objects"
        if objects.resolve() != objects or not objects.is_dir() or os.path.lexists(objects / "info/alternates"):
            return None, []
        files.append(stage / "objects/info/alternates", os.fsencode(objects) + b"\n", sync=False)
        refs = {name: commit for commit, name in re.findall(rf"(?m)^({_COMMIT}) (\S+)$", _text(theirs / "packed-refs"))}
        for path in (Path(folder, name) for folder, _, names in os.walk(theirs / "refs") for name in names):
            refs[str(path.relative_to(theirs))] = _text(path).strip()
        head = _text(theirs / "HEAD").strip()
        head = refs.get(head.removeprefix("ref: "), head)
        tips = sorted({commit for commit in (head, *refs.values()) if re.fullmatch(_COMMIT, commit)})
        return head if head in tips else None, tips[:1_000]


def publish(users: Git, source: Path, commit: str, branch: str) -> str:
    """Returns the branch's name. An earlier one of that name is kept under a numbered one, unless it is checked out."""
    users("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", source, commit)
    taken = users("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/looop/").splitlines()
    spare = next(name for number in range(2, len(taken) + 3) if (name := f"{branch}-{number}") not in taken)
    if branch in taken and f"branch refs/heads/{branch}" in users("worktree", "list", "--porcelain").splitlines():
        branch = spare
    elif branch in taken and not users.succeeds("merge-base", "--is-ancestor", f"refs/heads/{branch}", commit):
        users("update-ref", f"refs/heads/{spare}", f"refs/heads/{branch}", "")
    users("update-ref", f"refs/heads/{branch}", commit)
    return branch


def is_in_repo(repo: Path, commit: str, environ: Mapping[str, str]) -> bool:
    """Whether a branch or tag of the user's repo still leads to `commit`."""
    with suppress(GitError):
        return bool(Git(repo, environ)("for-each-ref", "--count=1", "--contains", commit, "refs/heads", "refs/tags"))
    return False


def _is_there(work: Path, path: str) -> bool:
    """Whether a tracked path is still a file or a symlink, and not one behind a symlinked folder."""
    full = work / path
    return full.parent.resolve() == full.parent and (full.is_symlink() or full.is_file())


def _listed(paths: list[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def _text(path: Path) -> str:
    with suppress(BadInput):
        return files.read_text(path, MAX_REFS_BYTES, follow=False) or ""
    return ""
