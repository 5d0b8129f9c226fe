"""Turning what a worker left in its checkout into a commit that is exactly its work."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from looop.host.git import Git, GitError, listed
from looop.model.text import some_of
from looop.model.workers import Doubt, DoubtKind
from looop.repos.checkout import Checkout, tops_of
from looop.repos.filters import filters_of, store_filtered
from looop.repos.repo import SUBMODULE, Entries, Entry
from looop.repos.worker_git import WorkerGit

RESULT = "refs/heads/result"
MAX_UNTRACKED_BYTES = 50 * 1024 * 1024
MAX_TIPS = 1_000

# What tools leave behind is no part of the work, even in a repo that does not ignore it.
LITTER = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules", ".DS_Store"}


@dataclass
class Result:
    commit: str = ""
    left_out: list[str] = field(default_factory=list)
    """Files that the person's git would ignore, or that came from the environment."""
    held_back: list[str] = field(default_factory=list)
    """Work that is only in the checkout, and why."""
    doubts: list[Doubt] = field(default_factory=list)


def save(checkout: Checkout, title: str) -> Result:
    """The commit goes into the repo's `results`. Saving again gives the same files."""
    with checkout.repo.folder.scratch() as stage:
        return _Saving(checkout, stage).commit(title)


def update_index(git: Git, changes: dict[str, Entry | None]) -> None:
    """None takes a path out."""
    nothing = Entry("0", "0" * len(git("hash-object", "--stdin")))
    ordered = sorted(changes.items(), key=lambda change: change[1] is not None)
    lines = (f"{' '.join(entry or nothing)}\t{path}" for path, entry in ordered)
    git("update-index", "-z", "--add", "--replace", "--index-info", stdin=listed(lines))


class _Saving:
    def __init__(self, checkout: Checkout, stage: Path) -> None:
        self._checkout, self._repo, self._stage = checkout, checkout.repo, stage
        self._result = Result()
        self._files = checkout.files()
        self._provided = checkout.provided
        self._before = self._repo.entries(checkout.commit)
        self._untouched = checkout.untouched(checkout.tracked, self._files)
        self._theirs = WorkerGit(checkout.root / ".git")
        self._repo.mirror.borrow(stage, self._repo.results)
        self._theirs.lend_objects(stage)
        (stage / "info/exclude").write_bytes(self._repo.source.ignored)
        self._git = Git(checkout.root, self._repo.profile.user_env, stage)

    def commit(self, title: str) -> Result:
        self._git("read-tree", self._checkout.commit)
        parent, is_squashed = self._parent()
        tree = self._write_tree()
        try:
            self._result.commit = self._keep(tree, parent, title)
        except GitError:  # git finds fault with the worker's own commits.
            self._result.commit, is_squashed = self._keep(tree, self._checkout.commit, title), True
        self._look_for_other_commits(is_squashed)
        if under_way := self._theirs.under_way:
            self._result.doubts.append(Doubt("unfinished", f"it stopped in the middle of {under_way}"))
        return self._result

    def _keep(self, tree: str, parent: str, title: str) -> str:
        commit = parent
        if tree != self._git("rev-parse", f"{parent}^{{tree}}"):
            commit = self._git("commit-tree", tree, "-p", parent, "-m", title)
        self._git("update-ref", RESULT, commit)
        self._repo.git("fetch", "-q", "--no-tags", "--no-write-fetch-head", self._stage, f"+{RESULT}:{RESULT}")
        return commit

    def _parent(self) -> tuple[str, bool]:
        """The worker's own commits are kept, unless they hold what no result may. Also says whether they are not."""
        head, start = self._theirs.head, self._checkout.commit
        if head in (None, start) or not self._git.succeeds("merge-base", "--is-ancestor", self._repo.base, str(head)):
            return start, False
        history = self._git("log", "-z", "-m", "--format=", "--name-only", "--no-renames", f"{start}..{head}")
        paths = set(history.split("\0")) - {""}
        if (paths - self._before.keys()) & self._provided or filters_of(self._repo.source, self._git, paths):
            return start, True
        return str(head), False

    def _write_tree(self) -> str:
        staged, skipped = self._theirs.staged(self._git) or (self._before, set())
        submodules = {path: entry for path, entry in staged.items() if entry.mode == SUBMODULE}
        self._look_into(submodules)
        wanted = (staged.keys() & self._files.keys()) | self._untracked(staged, submodules)
        provided = (wanted - self._before.keys()) & self._provided
        self._result.left_out += sorted(provided & staged.keys())
        wanted -= provided

        changes: dict[str, Entry | None] = dict.fromkeys(self._before.keys() - wanted - skipped)
        changes |= {path: entry for path, entry in submodules.items() if (self._checkout.root / path).is_dir()}
        kept = wanted & self._untouched & self._before.keys()
        changes |= self._staged_without_touching(kept, staged)
        touched = wanted - kept
        for path in touched:
            self._make_readable(path)
        plain_files = [path for path in touched if not self._files[path].is_symlink()]
        filters = filters_of(self._repo.source, self._git, plain_files)
        changes |= self._filtered(filters)

        if changes:
            update_index(self._git, changes)
        self._git("update-index", "--add", "--replace", "-z", "--stdin", stdin=listed(sorted(touched - filters.keys())))
        return self._git("write-tree")

    def _staged_without_touching(self, paths: set[str], staged: Entries) -> Entries:
        """A new mode is meant. A new blob is only git mending line ends, unless the rules for those have changed."""
        has_new_rules = staged.get(".gitattributes") != self._before.get(".gitattributes")
        differing = [path for path in paths if staged.get(path, self._before[path]) != self._before[path]]
        filtered = filters_of(self._repo.source, self._git, differing)
        return {
            path: staged[path] if has_new_rules else Entry(staged[path].mode, self._before[path].id)
            for path in differing
            if path not in filtered
        }

    def _untracked(self, staged: Entries, submodules: Entries) -> set[str]:
        """What the worker made and never added, as far as it belongs in the result."""
        paths = _outside(self._files.keys() - staged.keys(), submodules)
        paths = self._not_ignored(paths, "")
        if nested := sorted(path.removesuffix("/.git") for path in paths if path.endswith("/.git")):
            self._hold_back(f"the nested repository {some_of(nested)}", "unfinished")
            paths = _outside(paths, nested)
        sizes = {path: self._files[path].stat(follow_symlinks=False).st_size for path in paths}
        if huge := sorted(path for path, size in sizes.items() if size > MAX_UNTRACKED_BYTES):
            self._hold_back(f"{some_of(huge)}, untracked and over {MAX_UNTRACKED_BYTES // 2**20} MB", "large")
        return paths - set(huge)

    def _not_ignored(self, paths: set[str], prefix: str) -> set[str]:
        """`prefix` is that of the submodule that they are in."""
        paths = {path for path in paths - self._provided if LITTER.isdisjoint(path.split("/"))}
        if not paths:
            return paths
        environments = [path.rpartition("/")[0] for path in {*paths, *self._provided} if path.endswith("/pyvenv.cfg")]
        git = replace(self._git, folder=self._checkout.root / prefix)
        asked = listed(f"./{path.removeprefix(prefix)}" for path in paths)
        answer = git.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        if answer.stopped or answer.code > 1:
            raise GitError(f"git check-ignore failed in {git.folder}: {answer.in_words}")
        ignored = {prefix + path.removeprefix("./") for path in os.fsdecode(answer.stdout).split("\0")}
        kept = _outside(paths - ignored, environments)
        self._result.left_out += tops_of(paths - kept, [*self._before, *kept])
        return kept

    def _look_into(self, submodules: Entries) -> None:
        """A result can only say which commit a submodule is at. Whatever was done inside one stays in the checkout."""
        parts = {part.prefix: part for part in self._repo.parts(self._checkout.commit)[1:]}
        tracked = self._checkout.tracked
        for path, entry in submodules.items():
            prefix = f"{path}/"
            inside = {each for each in self._files if each.startswith(prefix)}
            if entry != self._before.get(path) or (inside and prefix not in parts):
                self._hold_back(f"the nested repository {path}", "unfinished")
            elif inside:
                had = {each for each in tracked if each.startswith(prefix)}
                changed = (had - self._untouched) | self._not_ignored(inside - had, prefix)
                has_commits = WorkerGit(self._checkout.root / path / ".git").tips - {entry.id}
                if changed or has_commits:
                    self._hold_back(f"{some_of(sorted(changed)) or 'commits'} in the submodule {path}", "unfinished")

    def _filtered(self, filters: dict[str, str]) -> Entries:
        stored: Entries = {}
        known = {entry.id for entry in self._before.values()} if filters else set()
        for path, name in sorted(filters.items()):
            as_it_is = self._git("hash-object", "--no-filters", "--", path)
            blob = as_it_is if as_it_is in known else store_filtered(self._repo.source, self._git, path, name)
            if blob:
                stored[path] = Entry("100755" if self._files[path].stat().st_mode & 0o100 else "100644", blob)
        if refused := sorted(filters.keys() - stored.keys()):
            self._hold_back(
                f"{some_of(refused)}, as git's filter {filters[refused[0]]} does not work here", "unfinished"
            )
        return stored

    def _look_for_other_commits(self, is_squashed: bool) -> None:
        tips = sorted(self._theirs.tips - set(self._repo.branch.refs.values()))[:MAX_TIPS]
        known = [self._result.commit, self._checkout.commit, *self._repo.branch.refs.values()]
        known += [str(self._theirs.head)] if is_squashed else []
        wanted = "".join(f"{line}\n" for line in (*tips, *(f"^{commit}" for commit in known)))
        strays = self._git.run("rev-list", "--ignore-missing", "--abbrev-commit", "--stdin", stdin=wanted)
        if strays.stdout or not strays.ok:
            self._hold_back(f"other commits ({some_of(strays.stdout.decode().split())})", "unfinished")

    def _make_readable(self, path: str) -> None:
        file = self._files[path]
        if not file.is_symlink() and not os.access(file, os.R_OK):
            os.chmod(file, file.stat().st_mode | 0o400)

    def _hold_back(self, what: str, kind: DoubtKind) -> None:
        self._result.held_back.append(what)
        self._result.doubts.append(Doubt(kind, f"not in the result: {what}"))


def _outside(paths: Iterable[str], folders: Collection[str]) -> set[str]:
    prefixes = tuple(f"{folder}/" for folder in folders)
    return {path for path in paths if not path.startswith(prefixes)}
