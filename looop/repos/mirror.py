"""The one copy of a repo's history, from which every checkout borrows.

It holds only what the branch, the tags and `origin` reach, so no worker sees a stash or a private branch. Nothing is
ever pruned from it, so no checkout loses an object.
"""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from looop.host import files
from looop.host.git import Git, write_repository
from looop.repos.folder import RepoFolder
from looop.repos.source import Branch, Source

MAX_PACKS = 40

_OBJECTS = ("rev-list", "--objects", "--no-object-names")


def packed(refs: dict[str, str]) -> bytes:
    """The text of git's `packed-refs`."""
    return "".join(f"{commit} {ref}\n" for ref, commit in sorted(refs.items())).encode(errors="surrogateescape")


class Mirror:
    def __init__(self, folder: RepoFolder, source: Source) -> None:
        self.path, self._folder, self._source = folder.mirror, folder, source
        self.git = Git(self.path, source.profile.user_env)

    def locked(self) -> AbstractContextManager[None]:
        return files.locked(self._folder.mirror_lock)

    def update(self, branch: Branch) -> None:
        refs, shallow = packed(branch.refs), self._source.shallow
        refs_file, shallow_file = self.path / "packed-refs", self.path / "shallow"
        with self.locked():
            known = files.read_from(refs_file, 0)
            if not known:
                write_repository(self.path, object_format=self._source.object_format)
            if shallow != files.read_from(shallow_file, 0):
                files.remove(refs_file)
                if shallow:
                    files.write(shallow_file, shallow)
                else:
                    files.remove(shallow_file)
                known = b""
            if refs != known:
                held = [f"^{line.split()[0].decode()}" for line in known.splitlines()]
                self._copy([*branch.refs.values(), *held], self._source.git_dir)
                self._complete(branch.tip)
                files.write(refs_file, refs)

    def fetch(self, commit: str, git_dir: Path | None = None) -> bool:
        """Takes in a commit that no ref may lead to, as of a submodule. Returns whether the mirror has it now."""
        if self.git.succeeds("cat-file", "-e", commit):
            return True
        lender = git_dir or self._source.git_dir
        if not self._reading(lender).succeeds("cat-file", "-e", commit):
            return False
        held = [] if git_dir else [f"^{tip}" for tip in self.git("rev-parse", "--branches").split()]
        with self.locked():
            self._copy([commit, *held], lender)
            if not git_dir:
                self._complete(commit)
        return True

    def borrow(self, git_dir: Path, *also: Path, work_tree: bool = False) -> None:
        """Makes `git_dir` a repository that reads the mirror's objects, and those of `also`."""
        object_format = self._source.object_format
        write_repository(git_dir, borrowing_from=[*also, self.path], object_format=object_format, work_tree=work_tree)
        if shallow := files.read_from(self.path / "shallow", 0):
            (git_dir / "shallow").write_bytes(shallow)

    def _copy(self, revisions: Sequence[str], lender: Path) -> None:
        """Unlike a fetch, this takes the objects as they are: with their deltas, their old flaws, and their gaps."""
        git, wanted = self._reading(lender), "\n".join(dict.fromkeys(revisions))
        _pack(git, git(*_OBJECTS, "--missing=allow-any", "--stdin", stdin=wanted))
        if len(list(self.path.glob("objects/pack/*.pack"))) > MAX_PACKS:
            self.git.run("repack", "-q", "-d", "--geometric=2")

    def _complete(self, commit: str) -> None:
        """A partial clone has only the folders and files that the person has needed so far."""
        if not (remote := self._source.promisor):
            return
        lending = self._reading(self._source.git_dir)
        fetching = replace(self._source.git, config=("fetch.negotiationAlgorithm=noop",))
        options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
        for _ in ("folders", "files"):
            if absent := [line[1:] for line in _objects_of(lending, commit) if line.startswith("?")]:
                fetching("fetch", "-q", *options, "--stdin", remote, stdin="\n".join(absent))
        _pack(lending, "\n".join(_objects_of(lending, commit) - _objects_of(self.git, commit)))

    def _reading(self, lender: Path) -> Git:
        variables = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(lender / "objects"), ensure_ascii=False)}
        return replace(self.git, variables=variables | {"GIT_SHALLOW_FILE": str(lender / "shallow")})


def _objects_of(git: Git, commit: str) -> set[str]:
    """One that is absent has a question mark in front."""
    return set(git(*_OBJECTS, "--no-walk", "--missing=print", commit).split())


def _pack(git: Git, objects: str) -> None:
    if objects:
        git("pack-objects", "-q", "--delta-base-offset", "--window=0", "objects/pack/pack", stdin=f"{objects}\n")
